package store

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The group's messages are Confluent's, so that both products can share one
// election. Confluent's nodes may refuse a field that they do not know.
const (
	protocolType    = "sr"
	protocolName    = "v0"
	protocolVersion = 1

	duplicateURLs = 1
)

// identity is a member's metadata.
type identity struct {
	Host     string `json:"host"`
	Port     int    `json:"port"`
	Eligible bool   `json:"master_eligibility"`
	Scheme   string `json:"scheme"`
	Version  int    `json:"version"`
	Leader   bool   `json:"leader"`
}

// assignment is the result that every member is given.
type assignment struct {
	Error    int       `json:"error"`
	MemberID *string   `json:"master"`
	Leader   *identity `json:"master_identity"`
	Version  int       `json:"version"`
}

func parseIdentity(address string) (identity, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || u.Path != "" && u.Path != "/" {
		return identity{}, fmt.Errorf("the node's URL must be http://HOST:PORT or https://HOST:PORT, not %q", u.Redacted())
	}
	port, err := strconv.Atoi(cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
	host := u.Host
	if u.Port() != "" {
		host = host[:len(host)-len(u.Port())-1] // An IPv6 address keeps its brackets.
	}
	return identity{Host: host, Port: port, Scheme: u.Scheme, Version: protocolVersion}, err
}

func (i identity) url() string {
	return fmt.Sprintf("%s://%s:%d", cmp.Or(i.Scheme, "http"), i.Host, i.Port)
}

// elect chooses the eligible member that already leads, or else the one with
// the smallest URL. A member that cannot be understood is not eligible.
func elect(members []kmsg.JoinGroupResponseMember) assignment {
	result := assignment{Version: protocolVersion}
	seen := map[string]bool{}
	for _, member := range members {
		var candidate identity
		if json.Unmarshal(member.ProtocolMetadata, &candidate) != nil {
			continue
		}
		if seen[candidate.url()] {
			result.Error = duplicateURLs
		}
		seen[candidate.url()] = true
		if candidate.Eligible && (result.Leader == nil || candidate.outranks(*result.Leader)) {
			result.MemberID, result.Leader = &member.MemberID, &candidate
		}
	}
	return result
}

func (i identity) outranks(other identity) bool {
	if i.Leader != other.Leader {
		return i.Leader
	}
	return i.url() < other.url()
}

func mustMarshal(message any) []byte {
	encoded, err := json.Marshal(message)
	if err != nil {
		panic(err) // The messages hold only strings, numbers and booleans.
	}
	return encoded
}
