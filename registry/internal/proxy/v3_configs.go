package proxy

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/internal/base/subjectname"
	"github.com/kanon/kanon/registry"
)

// configOwner is a kind of thing that has settings: a topic, a broker, or the cluster.
type configOwner struct {
	kind         string
	resourceType kmsg.ConfigResourceType
	// find checks that the path's owners exist and that the caller has a right on
	// them. It returns their names in Kafka.
	find func(c *call, right registry.Right) ([]string, error)
	// place gives the resource of one setting.
	place func(c *call, owner, setting string) resource
}

var (
	topicConfigs = configOwner{"KafkaTopicConfig", kmsg.ConfigResourceTypeTopic, findTopics, func(c *call, topic, setting string) resource {
		return c.root().topic(topic).child("configs", "config", "name", setting)
	}}
	brokerConfigs = configOwner{"KafkaBrokerConfig", kmsg.ConfigResourceTypeBroker, findBroker, func(c *call, broker, setting string) resource {
		return c.root().child("brokers", "broker", "broker_id", json.Number(broker)).child("configs", "config", "name", setting)
	}}
	clusterConfigs = configOwner{"KafkaClusterConfig", kmsg.ConfigResourceTypeBroker, findCluster, func(c *call, _, setting string) resource {
		r := c.root().child("broker-configs", "broker-config", "name", setting)
		r.keys["config_type"] = "BROKER"
		return r
	}}
)

// findTopics takes "-" for all topics, in a read.
func findTopics(c *call, right registry.Right) ([]string, error) {
	if c.Var("topic") == "-" && right == registry.Read {
		readable, err := c.readableTopics()
		return each(readable, topicName), err
	}
	if err := c.requireTopic(right, c.Var("topic")); err != nil {
		return nil, err
	}
	_, err := c.topic()
	return []string{c.Var("topic")}, err
}

func findBroker(c *call, right registry.Right) ([]string, error) {
	if _, err := findCluster(c, right); err != nil {
		return nil, err
	}
	_, err := brokers.one("broker_id", "broker")(c)
	return []string{c.Var("broker")}, err
}

// findCluster keeps the brokers' settings for admins of everything, as they can hold secrets.
func findCluster(c *call, _ registry.Right) ([]string, error) {
	if !c.Allows(registry.Admin, subjectname.AllContexts) {
		return nil, refuse(registry.CodeForbidden, "The settings of brokers need the admin right on all subjects of all contexts.")
	}
	return []string{""}, nil
}

func (o configOwner) collection() collection { return collection{o.kind, o.entities} }

func (o configOwner) entities(c *call) ([]object, error) {
	owners, err := o.find(c, registry.Read)
	if err != nil {
		return nil, err
	}
	resources, err := c.describeConfigs(o.resourceType, owners...)
	var entities []object
	for _, resource := range resources {
		for _, config := range resource.Configs {
			entities = append(entities, o.place(c, resource.ResourceName, config.Name).entity(o.kind, object{
				"value": config.Value, "is_default": config.Source == kmsg.ConfigSourceDefaultConfig, "is_read_only": config.ReadOnly,
				"is_sensitive": config.IsSensitive, "source": config.Source.String(),
				"synonyms": each(config.ConfigSynonyms, func(s kmsg.DescribeConfigsResponseResourceConfigConfigSynonym) object {
					return object{"name": s.Name, "value": s.Value, "source": s.Source.String()}
				}),
			}))
		}
	}
	return entities, err
}

type configChange = kmsg.IncrementalAlterConfigsRequestResourceConfig

func (o configOwner) put(c *call) (any, error) {
	var value raw
	if err := readBody(c.Body, func(*body) []field { return []field{{"value", &value}} }); err != nil {
		return nil, err
	}
	return nil, o.change(c, false, configChange{Name: c.Var("name"), Op: kmsg.IncrementalAlterConfigOpSet, Value: value.text()})
}

func (o configOwner) reset(c *call) (any, error) {
	return nil, o.change(c, false, configChange{Name: c.Var("name"), Op: kmsg.IncrementalAlterConfigOpDelete})
}

func (o configOwner) alter(c *call) (any, error) {
	var changes []configChange
	var validateOnly bool
	err := readBody(c.Body, func(b *body) []field {
		return []field{{"validate_only", &validateOnly}, {"data", b.list(func() error {
			name, operation, value := "", "SET", raw(nil)
			if err := b.object(field{"name", &name}, field{"value", &value}, field{"operation", &operation}); err != nil {
				return err
			}
			op, known := map[string]kmsg.IncrementalAlterConfigOp{"SET": kmsg.IncrementalAlterConfigOpSet, "DELETE": kmsg.IncrementalAlterConfigOpDelete}[operation]
			if !known {
				return refuse(codeBadPayload, "The operation must be SET or DELETE, not %.100q.", operation)
			}
			changes = append(changes, configChange{Name: name, Op: op, Value: value.text()})
			return nil
		})}}
	})
	if err != nil {
		return nil, err
	}
	return nil, o.change(c, validateOnly, changes...)
}

// change makes all the changes or none.
func (o configOwner) change(c *call, validateOnly bool, changes ...configChange) error {
	owners, err := o.find(c, registry.Admin)
	if err != nil {
		return err
	}
	owner := owners[0]
	if err := o.requireSettings(c, owner, changes); err != nil {
		return err
	}
	request := &kmsg.IncrementalAlterConfigsRequest{
		ValidateOnly: validateOnly,
		Resources:    []kmsg.IncrementalAlterConfigsRequestResource{{ResourceType: o.resourceType, ResourceName: owner, Configs: changes}},
	}
	response, err := request.RequestWith(c.ctx(), c.kafka)
	if err != nil {
		return kafkaError(err)
	}
	for _, resource := range response.Resources {
		err = cmp.Or(err, adminError(kerr.ErrorForCode(resource.ErrorCode), orEmpty(resource.ErrorMessage)))
	}
	if err == nil && !validateOnly {
		c.Changed()
	}
	return err
}

// requireSettings refuses a change to a setting that its owner does not have.
// The cluster lists only the settings that have been set, so it takes any name.
func (o configOwner) requireSettings(c *call, owner string, changes []configChange) error {
	if owner == "" {
		return nil
	}
	resources, err := c.describeConfigs(o.resourceType, owner)
	for _, resource := range resources {
		for _, change := range changes {
			if !slices.ContainsFunc(resource.Configs, func(config kmsg.DescribeConfigsResponseResourceConfig) bool { return config.Name == change.Name }) {
				return notFound("There is no setting %.300q.", change.Name)
			}
		}
	}
	return err
}
