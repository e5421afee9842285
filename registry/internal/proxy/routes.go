package proxy

import (
	"context"
	_ "embed"
	"net/http"
	"slices"

	"github.com/kanon/kanon/registry/internal/httpd"
	"github.com/kanon/kanon/registry/internal/proxy/consumer"
)

// components describes the parameters and bodies that routes name.
//
//go:embed components.yaml
var components []byte

type route = httpd.Route[*call]

const (
	get   = httpd.Get
	post  = httpd.Post
	put   = httpd.Put
	patch = httpd.Patch
	del   = httpd.Delete
)

// Mount adds the proxy's routes to a handler that has no others.
func (p *Proxy) Mount(h *httpd.Handler) {
	embedded := each(v2Formats, format.mediaType)
	v2Types := slices.Concat([]string{plainV2, plainJSON}, embedded)
	jsonOnly := []string{plainJSON}
	family := func(prefix string, types []string, routes []route) {
		httpd.Mount(h, httpd.Family[*call]{Prefix: prefix, Routes: routes, Begin: p.begin, Consumes: types, Produces: types, Components: components})
	}
	v2 := []route{{Method: get, Path: "/", Handle: answerEmpty, Summary: "Answer with an empty object", Answer: "object"}}
	if p.config.v2 {
		v2 = slices.Concat(v2Routes(embedded), v2)
	}
	family("", v2Types, slices.Concat(v2, ownRoutes()))
	if p.config.v3 {
		family("/v3", jsonOnly, v3Routes())
	}
}

func v2Routes(embedded []string) []route {
	const instance = "/consumers/{group}/instances/{instance}"
	return []route{
		{Method: post, Path: "/topics/{topic}", Handle: produceV2, Summary: "Produce records", Body: "ProduceRequest", Answer: "ProduceReport", Consumes: embedded, Hot: true},
		{Method: post, Path: "/topics/{topic}/partitions/{partition}", Handle: produceV2, Summary: "Produce records to a partition", Body: "ProduceRequest", Answer: "ProduceReport", Consumes: embedded},
		{Method: get, Path: instance + "/records", Handle: onInstance(readRecords), Summary: "Read the next records", Query: "timeout max_bytes", Answer: "[Record]", Hot: true},

		{Method: post, Path: "/consumers/{group}", Handle: createInstance, Summary: "Make a consumer instance", Body: "InstanceRequest", Answer: "Instance"},
		{Method: del, Path: instance, Handle: onInstance(deleteInstance), Summary: "Close an instance"},
		{Method: post, Path: instance + "/subscription", Handle: onInstance(subscribe), Summary: "Subscribe to topics, and join the group", Body: "Subscription"},
		{Method: get, Path: instance + "/subscription", Handle: onInstance(getSubscription), Summary: "List the subscribed topics", Answer: "Subscription"},
		{Method: del, Path: instance + "/subscription", Handle: onInstance(unsubscribe), Summary: "Give up all partitions"},
		{Method: post, Path: instance + "/assignments", Handle: onInstance(assign), Summary: "Take partitions without joining the group", Body: "Partitions"},
		{Method: get, Path: instance + "/assignments", Handle: onInstance(getAssignment), Summary: "List the instance's partitions", Answer: "Partitions"},
		{Method: post, Path: instance + "/offsets", Handle: onInstance(commit), Summary: "Commit the last handled records, or without a body all that were delivered", Body: "Offsets", Answer: "[object]"},
		{Method: get, Path: instance + "/offsets", Handle: onInstance(getCommitted), Summary: "Read the group's next offsets", Body: "Partitions", Answer: "Offsets"},
		{Method: post, Path: instance + "/positions", Handle: onInstance(seek), Summary: "Seek to offsets or times", Body: "Positions"},
		{Method: post, Path: instance + "/positions/beginning", Handle: onInstance(seekTo(consumer.Beginning)), Summary: "Seek to the first records", Body: "Partitions"},
		{Method: post, Path: instance + "/positions/end", Handle: onInstance(seekTo(consumer.End)), Summary: "Seek past the last records", Body: "Partitions"},

		{Method: get, Path: "/brokers", Handle: listBrokerIDs, Summary: "List the brokers' IDs", Answer: "object"},
		{Method: get, Path: "/topics", Handle: listTopicNames, Summary: "List the topics' names", Answer: "[string]"},
		{Method: get, Path: "/topics/{topic}", Handle: getTopicV2, Summary: "Read a topic's settings and partitions", Answer: "object"},
		{Method: get, Path: "/topics/{topic}/partitions", Handle: listPartitionsV2, Summary: "List a topic's partitions", Answer: "[PartitionReplicas]"},
		{Method: get, Path: "/topics/{topic}/partitions/{partition}", Handle: getPartitionV2, Summary: "Read a partition's replicas", Answer: "PartitionReplicas"},
		{Method: get, Path: "/topics/{topic}/partitions/{partition}/offsets", Handle: getOffsetsV2, Summary: "Read a partition's first and end offsets", Answer: "object"},
	}
}

func v3Routes() []route {
	const (
		cluster   = "/v3/clusters/{cluster}"
		topic     = cluster + "/topics/{topic}"
		partition = topic + "/partitions/{partition}"
		group     = cluster + "/consumer-groups/{group}"
	)
	list := func(path string, of collection, summary string) route {
		return route{Method: get, Path: path, Handle: of.all, Summary: summary, Answer: "EntityList"}
	}
	item := func(path string, handle func(*call) (any, error), summary string) route {
		return route{Method: get, Path: path, Handle: handle, Summary: summary, Answer: "Entity"}
	}
	withOperations := func(r route) route {
		r.Query = "includeAuthorizedOperations"
		return r
	}
	configs := func(path string, owner configOwner, whose string) []route {
		return []route{
			list(path, owner.collection(), "List the settings of "+whose),
			item(path+"/{name}", owner.collection().one("name", "name"), "Read a setting of "+whose),
			{Method: put, Path: path + "/{name}", Handle: owner.put, Summary: "Change a setting of " + whose, Body: "ConfigValue"},
			{Method: del, Path: path + "/{name}", Handle: owner.reset, Summary: "Reset a setting of " + whose},
			{Method: post, Path: path + ":alter", Handle: owner.alter, Summary: "Change several settings of " + whose, Body: "ConfigChanges"},
		}
	}
	ofPartition := []string{"topic_name", "topic", "partition_id", "partition"}
	routes := slices.Concat([]route{
		{Method: post, Path: topic + "/records", Handle: produceStream, Summary: "Produce one record or a stream of them", Body: "Entry", Answer: "Report", Duplex: true, Hot: true},
		{Method: post, Path: topic + "/records:batch", Handle: produceBatch, Summary: "Produce a batch of records; the status is 207", Body: "Batch", Answer: "BatchReport"},

		list("/v3/clusters", clusters, "List the one cluster"),
		item(cluster, clusters.one("cluster_id", "cluster"), "Read the cluster"),
		list(cluster+"/brokers", brokers, "List the brokers"),
		item(cluster+"/brokers/{broker}", brokers.one("broker_id", "broker"), "Read a broker"),

		withOperations(list(cluster+"/topics", topics, "List the topics")),
		withOperations(item(topic, getTopic, "Read a topic")),
		{Method: post, Path: cluster + "/topics", Handle: createTopic, Summary: "Create a topic; the status is 201", Body: "NewTopic", Answer: "Entity"},
		{Method: patch, Path: topic, Handle: growTopic, Summary: "Add partitions to a topic", Body: "PartitionCount", Answer: "Entity"},
		{Method: del, Path: topic, Handle: deleteTopic, Summary: "Delete a topic"},
		list(topic+"/partitions", partitions, "List a topic's partitions"),
		item(partition, partitions.one("partition_id", "partition"), "Read a partition"),
		item(partition+"/offset", getPartitionOffsets, "Read a partition's first and end offsets"),
		list(partition+"/replicas", replicas, "List a partition's replicas"),
		item(partition+"/replicas/{broker}", replicas.one("broker_id", "broker"), "Read a replica"),

		list(cluster+"/consumer-groups", consumerGroups, "List the consumer groups"),
		item(group, getGroup, "Read a consumer group"),
		list(group+"/consumers", consumers, "List a group's members"),
		item(group+"/consumers/{consumer}", consumers.one("consumer_id", "consumer"), "Read a member"),
		list(group+"/consumers/{consumer}/assignments", assignments, "List a member's partitions"),
		item(group+"/consumers/{consumer}/assignments/{topic}/partitions/{partition}", assignments.one(ofPartition...), "Read one of a member's partitions"),
		list(group+"/lags", lags, "List a group's lags, largest first"),
		item(group+"/lags/{topic}/partitions/{partition}", lags.one(ofPartition...), "Read a group's lag in a partition"),
		item(group+"/lag-summary", getLagSummary, "Read a group's largest and total lag"),
	},
		configs(topic+"/configs", topicConfigs, "a topic"),
		configs(cluster+"/brokers/{broker}/configs", brokerConfigs, "a broker"),
		configs(cluster+"/broker-configs", clusterConfigs, "all brokers"),
	)
	for _, method := range []string{get, post, put, patch, del} {
		routes = append(routes, route{Method: method, Path: cluster + "/{rest:.+}", Handle: notSupported})
	}
	return routes
}

func ownRoutes() []route {
	return []route{
		{
			Method: get, Path: "/kanon/v1/topics/{topic}/events", Handle: followTopic, Summary: "Follow a topic as server-sent events",
			Query: "format from filter lastEventId", Answer: "Text", MediaType: "text/event-stream",
		},
		{Method: get, Path: "/kanon/v1/openapi.json", Handle: describe, Summary: "Read this description", Answer: "object", MediaType: plainJSON},
		{Method: get, Path: "/health/live", Handle: answerEmpty, Summary: "Answer while the process runs", Answer: "object", MediaType: plainJSON, Public: true},
		{Method: get, Path: "/health/ready", Handle: ready, Summary: "Answer 200 while Kafka answers, and else 503", Answer: "object", MediaType: plainJSON, Public: true},
		{Method: get, Path: "/metrics", Handle: serveMetrics, Summary: "Read Prometheus metrics", Answer: "Text", MediaType: "text/plain"},
	}
}

func answerEmpty(*call) (any, error) { return object{}, nil }

func serveMetrics(c *call) (any, error) { return httpd.ServeMetrics(c.Call) }

func describe(c *call) (any, error) {
	return httpd.Describe(c.Call, "Kanon's REST Proxy", "Confluent REST Proxy's v2 and v3, and Kanon's own routes under /kanon/v1.")
}

func ready(c *call) (any, error) {
	ctx, cancel := context.WithTimeout(c.ctx(), settleTimeout)
	defer cancel()
	if c.Draining() || c.kafka.Ping(ctx) != nil {
		return nil, refuse(http.StatusServiceUnavailable, "The proxy is stopping, or cannot reach Kafka.")
	}
	return object{}, nil
}
