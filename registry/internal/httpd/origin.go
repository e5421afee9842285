package httpd

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

const forwardedForHeader = "X-Forwarded-For"

// checkHost keeps out web pages that point their own name at loopback.
func (c *Call) checkHost() error {
	config := &c.handler.config
	if !config.LoopbackHostsOnly {
		return nil
	}
	host := (&url.URL{Host: c.Request.Host}).Hostname()
	if isLoopbackName(host) || slices.ContainsFunc(config.AllowedHosts, func(name string) bool { return name == "*" || strings.EqualFold(name, host) }) {
		return nil
	}
	return Errorf(http.StatusForbidden, "This Host name is not allowed; name it in allowed-hosts.")
}

func isLoopbackName(host string) bool {
	if host == "127.0.0.1" || host == "localhost" {
		return true
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.IsLoopback() || ip.IsUnspecified()
	}
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	return host == "" || host == "localhost" || strings.HasSuffix(host, ".localhost")
}

// CheckOrigin says why text cannot be one of [Config.AllowedOrigins]. It must be
// spelled as a browser sends it.
func CheckOrigin(text string) error {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || text != u.Scheme+"://"+u.Host || strings.Contains(text, "*") {
		return fmt.Errorf("the allowed origin %q must look like https://HOST or https://HOST:PORT, without a path or a pattern", text)
	}
	return nil
}

// applyOriginRules lets scripts of the allowed origins call every route, and
// refuses the changes that a browser sends from any other origin. A preflight
// request carries no credentials, and needs no answer beyond the headers set here.
func (c *Call) applyOriginRules() (preflight bool, err error) {
	r, allowed := c.Request, c.handler.config.AllowedOrigins
	if len(allowed) > 0 {
		header, origin := c.w.Header(), r.Header.Get("Origin")
		header.Add("Vary", "Origin")
		if slices.ContainsFunc(allowed, func(name string) bool { return strings.EqualFold(name, origin) }) {
			header.Set("Access-Control-Allow-Origin", origin)
			header.Set("Access-Control-Allow-Credentials", "true")
			header.Set("Access-Control-Expose-Headers", "Retry-After, "+requestIDHeader)
			preflight = r.Method == http.MethodOptions && r.Header.Get("Access-Control-Request-Method") != ""
			if preflight {
				header.Set("Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE")
				header["Access-Control-Allow-Headers"] = r.Header["Access-Control-Request-Headers"]
				header.Set("Access-Control-Max-Age", "600")
			}
			return preflight, nil
		}
	}
	if c.handler.sameOrigin.Check(r) != nil {
		return false, Errorf(http.StatusForbidden, "Changes from another origin are refused unless it is named in allowed-origins.")
	}
	return false, nil
}

// ClientAddr is where the request came from. Behind trusted proxies that is the
// last address in X-Forwarded-For that is not itself a trusted proxy: whatever
// stands before it was written by the client.
func (c *Call) ClientAddr() string {
	client := c.Request.RemoteAddr
	if len(c.Request.Header[forwardedForHeader]) == 0 {
		return client
	}
	trusted := c.isTrustedProxy(client) || c.handler.config.Auth.IsNode(c.Request.TLS)
	hops := strings.Split(strings.Join(c.Request.Header[forwardedForHeader], ","), ",")
	for _, hop := range slices.Backward(hops) {
		hop = strings.TrimSpace(hop)
		if !trusted || !parseAddr(hop).IsValid() {
			break
		}
		client, trusted = hop, c.isTrustedProxy(hop)
	}
	return client
}

func (c *Call) isTrustedProxy(address string) bool {
	ip := parseAddr(address)
	return slices.ContainsFunc(c.handler.config.TrustedProxies, func(network netip.Prefix) bool { return network.Contains(ip) })
}

// parseAddr reads an IP address with or without a port. The result is invalid for any other text.
func parseAddr(address string) netip.Addr {
	if withPort, err := netip.ParseAddrPort(address); err == nil {
		return withPort.Addr().Unmap()
	}
	ip, _ := netip.ParseAddr(address)
	return ip.Unmap()
}

// PathPrefix is what a link to this listener must start with: "" or a path such as "/registry".
func (c *Call) PathPrefix() string { return c.handler.config.PathPrefix }

// BaseURL is this listener as the client sees it, without a trailing slash.
func (c *Call) BaseURL() string {
	r, scheme, host := c.Request, "http", c.Request.Host
	if r.TLS != nil {
		scheme = "https"
	}
	if c.isTrustedProxy(r.RemoteAddr) {
		if sent := firstValue(r.Header.Get("X-Forwarded-Proto")); sent == "http" || sent == "https" {
			scheme = sent
		}
		if sent := firstValue(r.Header.Get("X-Forwarded-Host")); sent != "" {
			host = sent
		}
	}
	return (&url.URL{Scheme: scheme, Host: host}).String() + c.PathPrefix()
}

func firstValue(list string) string {
	first, _, _ := strings.Cut(list, ",")
	return strings.TrimSpace(first)
}
