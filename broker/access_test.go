package broker

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/kanon/kanon/internal/base/kafka/batch"
	"github.com/kanon/kanon/internal/testkit/certtest"
)

// teams lets each principal read and write the topic of its own name and the
// topic "shared", and lets "root" do anything.
type teams struct{ denials atomic.Int32 }

func (a *teams) Password(_ context.Context, user, password string) (Principal, error) {
	if password == "later" {
		return nil, ErrAccessUnavailable
	}
	if password != "secret" {
		return nil, errors.New("wrong password")
	}
	return teamMember{a, user}, nil
}

func (a *teams) Token(ctx context.Context, token string) (Principal, error) {
	user, password, _ := strings.Cut(token, ".")
	return a.Password(ctx, user, password)
}

func (a *teams) Certificate(state *tls.ConnectionState) (Principal, bool) {
	if state == nil || len(state.VerifiedChains) == 0 {
		return nil, false
	}
	return teamMember{a, state.PeerCertificates[0].Subject.CommonName}, true
}

type teamMember struct {
	teams *teams
	name  string
}

func (m teamMember) Name() string { return m.name }

func (m teamMember) Allow(topic string, right Right) bool {
	allowed := m.name == "root" || right != Admin && m.Visible(topic)
	if !allowed {
		m.teams.denials.Add(1)
	}
	return allowed
}

func (m teamMember) Visible(topic string) bool {
	return m.name == "root" || topic == m.name || topic == "shared"
}

func as(user string) kgo.Opt { return kgo.SASL(plain.Auth{User: user, Pass: "secret"}.AsMechanism()) }

func (w wire) logIn(user, password string) error {
	w.t.Helper()
	w.do(&kmsg.SASLHandshakeRequest{Mechanism: mechanismPlain})
	response := w.do(&kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00" + user + "\x00" + password)})
	return kerr.ErrorForCode(response.(*kmsg.SASLAuthenticateResponse).ErrorCode)
}

func (n *node) wireAs(user string) wire {
	n.t.Helper()
	w := n.wire()
	check(n.t, w.logIn(user, "secret"))
	return w
}

func securedNode(t *testing.T, settings map[string]string) (*node, *teams) {
	t.Helper()
	access := new(teams)
	n := startNode(t, Config{Access: access, Settings: settings})
	for _, topic := range []string{"red", "blue", "shared"} {
		n.createTopic(topic, 1)
	}
	return n, access
}

func TestEveryWayToAuthenticate(t *testing.T) {
	n, _ := securedNode(t, nil)
	authority := certtest.NewAuthority(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	served := make(chan error, 1)
	server := &tls.Config{Certificates: []tls.Certificate{authority.Issue(t, "broker").Pair()}, ClientCAs: authority.Pool(), ClientAuth: tls.VerifyClientCertIfGiven}
	go func() { served <- n.Serve(tls.NewListener(listener, server)) }()
	overTLS := func(certificates ...tls.Certificate) []kgo.Opt {
		return []kgo.Opt{kgo.SeedBrokers(listener.Addr().String()), kgo.DialTLSConfig(&tls.Config{RootCAs: authority.Pool(), Certificates: certificates})}
	}
	large := "k=" + strings.Repeat(".", 400_000)
	for _, options := range [][]kgo.Opt{
		{as("red"), kgo.ProducerBatchCompression(kgo.NoCompression())},
		{kgo.SASL(oauth.Auth{Token: "red.secret"}.AsMechanism())},
		append(overTLS(), as("red")),
		overTLS(authority.Issue(t, "red").Pair()),
	} {
		n.produce(n.client(options...), "red", large)
		equal(t, n.consume("red", 1, options...) == "0:"+large, true)
	}

	old, message := n.wire(), "\x00red\x00secret"
	handshake := &kmsg.SASLHandshakeRequest{Mechanism: mechanismPlain}
	old.send(exactFrame(handshake))
	old.receive(handshake.ResponseKind())
	old.send(append(binary.BigEndian.AppendUint32(nil, uint32(len(message))), message...))
	equal(t, len(old.readFrame()), 0)
	old.mustProduce("red", plainBatch("a=1"))

	check(t, n.Close())
	check(t, <-served)
}

func TestCredentialsThatCannotBeCheckedAreNotRefused(t *testing.T) {
	n, _ := securedNode(t, nil)
	w := n.wire()
	w.do(&kmsg.SASLHandshakeRequest{Mechanism: mechanismPlain})
	w.send(frame(&kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00red\x00later")}))
	w.expectClosed()
}

func TestStrangersGetNothing(t *testing.T) {
	n, _ := securedNode(t, nil)
	for key := range apis {
		if key != kmsg.ApiVersions && key != kmsg.SASLHandshake && key != kmsg.SASLAuthenticate {
			w := n.wire()
			w.send(frame(key.Request()))
			w.expectClosed()
		}
	}
	w := n.wire()
	failsWith(t, w.logIn("red", "hunter2"), kerr.SaslAuthenticationFailed)
	w.expectClosed()
	w = n.wireAs("red")
	failsWith(t, w.logIn("root", "secret"), kerr.SaslAuthenticationFailed)
	w.expectClosed()
	w = n.wire()
	w.send(binary.BigEndian.AppendUint32(nil, smallRequestBytes+1))
	w.expectClosed()
	equal(t, strings.Contains(n.logs.String(), "hunter2"), false)

	hasty, _ := securedNode(t, map[string]string{"kanon.socket.stall.timeout.ms": "20"})
	hasty.wire().expectClosed()
}

func TestASessionCanBeLimited(t *testing.T) {
	n, _ := securedNode(t, map[string]string{"connections.max.reauth.ms": "1"})
	w := n.wireAs("red")
	time.Sleep(2 * time.Millisecond)
	w.send(frame(&kmsg.MetadataRequest{}))
	w.expectClosed()
}

// changes returns every way to change a topic.
func changes(n *node, w wire, admin *kadm.Client, topic string) map[string]func() error {
	return map[string]func() error{
		"create": func() error { return w.createTopic(topic, 1) },
		"delete": func() error { return w.deleteTopic(topic) },
		"delete by ID": func() error {
			response := w.do(&kmsg.DeleteTopicsRequest{Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: n.topics.Get(topic).ID}}})
			return kerr.ErrorForCode(response.(*kmsg.DeleteTopicsResponse).Topics[0].ErrorCode)
		},
		"trim": func() error { return w.trim(topic, 0) },
		"grow": func() error {
			response, err := admin.UpdatePartitions(n.ctx, 2, topic)
			return errors.Join(err, response.Error())
		},
		"alter": func() error {
			response, err := admin.AlterTopicConfigs(n.ctx, nil, topic)
			return errors.Join(err, response[0].Err)
		},
		"replace settings": func() error {
			response, err := admin.AlterTopicConfigsState(n.ctx, nil, topic)
			return errors.Join(err, response[0].Err)
		},
	}
}

func TestTopicRights(t *testing.T) {
	n, access := securedNode(t, nil)
	w, admin := n.wireAs("red"), n.admin(as("red"))
	attempts := changes(n, w, admin, "red")
	attempts["write"] = func() error { _, err := w.produce("blue", plainBatch("a=1")); return err }
	attempts["read"] = func() error { return kerr.ErrorForCode(w.fetched(fetchRequest("blue", 0, 1)).ErrorCode) }
	attempts["commit"] = func() error { return w.commit("g", "blue", 1) }
	attempts["transact"] = func() error { return w.addToTransaction(batch.Producer{}, "blue") }
	for name, attempt := range attempts {
		if err := attempt(); !errors.Is(err, kerr.TopicAuthorizationFailed) || access.denials.Swap(0) != 1 {
			t.Errorf("%s gave %v, or was not audited once", name, err)
		}
	}
	_, err := w.listOffset("blue", queryEnd)
	failsWith(t, err, kerr.TopicAuthorizationFailed)
	_, err = admin.DescribeTopicConfigs(n.ctx, "blue")
	failsWith(t, err, kerr.TopicAuthorizationFailed)
	topics, err := admin.ListTopics(n.ctx)
	check(t, err)
	equal(t, fmt.Sprint(topics.Names(), access.denials.Load()), "[red shared] 2") // The listing is not audited.
}

func TestGroupsAndTransactionalIDsBelongToTheirFirstUser(t *testing.T) {
	n, _ := securedNode(t, nil)
	red := n.wireAs("red")
	check(t, red.commit("g", "shared", 1))
	check(t, red.commit("private", "red", 1))
	p, err := red.initProducer(true, batch.NoProducer)
	check(t, err)
	check(t, red.addToTransaction(p, "shared"))
	n.crash()

	blue := n.wireAs("blue")
	failsWith(t, blue.commit("g", "shared", 0), kerr.GroupAuthorizationFailed)
	intruder := &peer{wire: blue, protocols: []string{"x"}, JoinGroupResponse: new(kmsg.JoinGroupResponse)}
	intruder.send(frame(intruder.joinRequest()))
	failsWith(t, intruder.finishJoin(), kerr.GroupAuthorizationFailed)
	_, err = n.admin(as("blue")).DeleteGroup(n.ctx, "g")
	failsWith(t, err, kerr.GroupAuthorizationFailed)
	_, err = blue.stableOffset("private", "shared")
	failsWith(t, err, kerr.GroupAuthorizationFailed)
	listed, err := n.admin(as("blue")).ListGroups(n.ctx)
	check(t, err)
	equal(t, fmt.Sprint(listed.Groups()), "[g]")

	_, err = blue.initProducer(true, batch.NoProducer)
	failsWith(t, err, kerr.TransactionalIDAuthorizationFailed)
	failsWith(t, blue.endTransaction(p, false), kerr.TransactionalIDAuthorizationFailed)
	_, err = blue.produce("shared", build(p, 1, "a=smuggled"))
	failsWith(t, err, kerr.TransactionalIDAuthorizationFailed)

	for _, user := range []string{"root", "blue"} { // An admin frees the ID.
		_, err = n.wireAs(user).initProducer(true, batch.NoProducer)
		check(t, err)
	}
	_, err = n.wireAs("red").initProducer(true, batch.NoProducer)
	failsWith(t, err, kerr.TransactionalIDAuthorizationFailed)

	check(t, n.wireAs("root").commit("g", "shared", 0))
	check(t, n.wireAs("red").commit("g", "shared", 2))
	n.config.Settings = map[string]string{"kanon.enforce.owners": "false"}
	n.restart()
	check(t, n.wireAs("blue").commit("g", "shared", 3))
}

func TestOnlyAnAdminOfAllTopicsOverridesAnOwnerWithNone(t *testing.T) {
	n, _ := securedNode(t, nil)
	for _, step := range []struct {
		user string
		want error
	}{{"red", nil}, {"blue", kerr.TransactionalIDAuthorizationFailed}, {"root", nil}} {
		_, err := n.wireAs(step.user).initProducer(true, batch.NoProducer)
		failsWith(t, err, step.want)
	}
}

func TestOutsidersCannotDisturbAProtectedTopicOrItsWriter(t *testing.T) {
	n := startNode(t, Config{ProtectedTopics: []string{"_schemas"}})
	inside, outside := dialWire(t, n.Broker), n.wire()
	check(t, inside.createTopic("_schemas", 1))
	check(t, outside.createTopic("open", 1))
	_, err := outside.initProducer(true, batch.NoProducer) // Coming first gains nothing.
	check(t, err)
	p, err := inside.initProducer(true, batch.NoProducer)
	check(t, err)
	check(t, inside.addToTransaction(p, "_schemas"))

	attempts := changes(n, outside, n.admin(), "_schemas")
	attempts["write"] = func() error { _, err := outside.produce("_schemas", plainBatch("a=1")); return err }
	attempts["transact"] = func() error { return outside.addToTransaction(p, "_schemas") }
	for name, attempt := range attempts {
		if err := attempt(); !errors.Is(err, kerr.TopicAuthorizationFailed) {
			t.Errorf("%s gave %v", name, err)
		}
	}
	_, err = outside.initProducer(true, p)
	failsWith(t, err, kerr.TransactionalIDAuthorizationFailed)
	failsWith(t, outside.endTransaction(p, false), kerr.TransactionalIDAuthorizationFailed)
	outside.mustProduce("open", build(batch.Producer{ID: p.ID, Epoch: p.Epoch + 9}, 1, "borrowed=ID"))

	inside.mustProduce("_schemas", build(p, 1, "a=1"))
	check(t, inside.endTransaction(p, true))
	equal(t, outside.contents("_schemas"), "0:a=1")
}
