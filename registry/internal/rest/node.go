package rest

import (
	"net/http"
	"strings"

	"github.com/kanon/kanon/internal/base/buildinfo"
	"github.com/kanon/kanon/registry/internal/httpd"
)

type object = map[string]any

// root sends a browser to the pages. Java's default Accept header also starts with
// text/html, but it goes on with image/gif.
func root(c *call) (any, error) {
	accept := c.Request.Header.Get("Accept")
	if c.Request.Method == get && strings.HasPrefix(accept, "text/html") && !strings.Contains(accept, "image/gif") {
		c.Header().Set("Location", c.PathPrefix()+c.config.Pages)
		return httpd.Response{Status: http.StatusFound}, nil
	}
	if c.MediaType() == "text/html" {
		c.SetMediaType(MediaTypes()[0])
	}
	return object{}, nil
}

func deployment(*call) (any, error) { return object{"attributes": []string{}}, nil }

func clusterIDs(c *call) (any, error) {
	clusters := object{"kafka-cluster": c.config.Cluster.Status().ClusterID, "schema-registry-cluster": c.config.Group}
	return object{"scope": object{"path": []string{}, "clusters": clusters}}, nil
}

func serverVersion(*call) (any, error) {
	return object{"version": buildinfo.Version(), "commitId": buildinfo.Commit()}, nil
}

type health struct {
	Status  string `json:"status"`
	Leading bool   `json:"leading"`
	Leader  string `json:"leader,omitempty"`
	Stale   bool   `json:"stale"`
	Lag     int64  `json:"lag"`
	Problem string `json:"problem,omitempty"`
}

func live(*call) (any, error) { return object{"status": "live"}, nil }

// ready stays 200 on a stale node: when Kafka is away all nodes are stale, and
// their reads are still wanted.
func ready(c *call) (any, error) {
	status := c.config.Cluster.Status()
	answer := health{"ready", status.Leading, status.Leader, status.Stale, status.Lag, status.Problem}
	switch {
	case c.Draining():
		answer.Status = "draining"
		return httpd.Response{Status: http.StatusServiceUnavailable, Answer: answer}, nil
	case status.Stale:
		answer.Status = "stale"
	}
	return answer, nil
}

func serveMetrics(c *call) (any, error) { return httpd.ServeMetrics(c.Call) }
