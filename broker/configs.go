package broker

import (
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kanon/kanon/broker/internal/settings"
	"github.com/kanon/kanon/internal/base/kafka/fault"
)

func (c *conn) describeConfigs(request *kmsg.DescribeConfigsRequest, response *kmsg.DescribeConfigsResponse) {
	for _, resource := range distinct(request.Resources, func(r kmsg.DescribeConfigsRequestResource) string {
		return r.ResourceType.String() + "/" + r.ResourceName
	}) {
		values, err := c.settingsOf(resource.ResourceType, resource.ResourceName)
		result := kmsg.DescribeConfigsResponseResource{
			ResourceType: resource.ResourceType, ResourceName: resource.ResourceName,
			ErrorCode: fault.Code(err), ErrorMessage: fault.Message(err),
		}
		for _, value := range values {
			if len(resource.ConfigNames) > 0 && !slices.Contains(resource.ConfigNames, value.Name) {
				continue
			}
			config := kmsg.DescribeConfigsResponseResourceConfig{
				Name: value.Name, Value: &value.Text, Source: value.Source, ConfigType: value.Type,
				ReadOnly: resource.ResourceType != kmsg.ConfigResourceTypeTopic,
			}
			for _, synonym := range value.Synonyms {
				if request.IncludeSynonyms {
					config.ConfigSynonyms = append(config.ConfigSynonyms,
						kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{Name: synonym.Name, Value: &synonym.Text, Source: synonym.Source})
				}
			}
			result.Configs = append(result.Configs, config)
		}
		response.Resources = append(response.Resources, result)
	}
}

func (c *conn) settingsOf(kind kmsg.ConfigResourceType, name string) ([]settings.Value, error) {
	switch {
	case kind == kmsg.ConfigResourceTypeTopic:
		t := c.visibleTopic(name)
		if t.err != nil {
			return nil, t.err
		}
		return c.settings.DescribeTopic(t.Settings), nil
	case kind == kmsg.ConfigResourceTypeBroker && name == "":
		return nil, nil // The cluster-wide defaults that were changed while running.
	case kind == kmsg.ConfigResourceTypeBroker && name == strconv.Itoa(nodeID):
		return c.settings.Describe(), nil
	}
	return nil, fault.New(kerr.InvalidRequest, "only topics and broker %d have settings", nodeID)
}

type settingEdit = kmsg.IncrementalAlterConfigsRequestResourceConfig

func (c *conn) alterConfigs(request *kmsg.AlterConfigsRequest, response *kmsg.AlterConfigsResponse) {
	for _, resource := range request.Resources {
		var edits []settingEdit
		for _, config := range resource.Configs {
			if config.Value != nil {
				edits = append(edits, settingEdit{Name: config.Name, Value: config.Value})
			}
		}
		err := c.configure(resource.ResourceType, resource.ResourceName, request.ValidateOnly, func(own map[string]string, now *settings.Topic) error {
			clear(own)
			return c.applyEdits(own, now, edits)
		})
		response.Resources = append(response.Resources, kmsg.AlterConfigsResponseResource{
			ResourceType: resource.ResourceType, ResourceName: resource.ResourceName,
			ErrorCode: fault.Code(err), ErrorMessage: fault.Message(err),
		})
	}
}

func (c *conn) incrementalAlterConfigs(request *kmsg.IncrementalAlterConfigsRequest, response *kmsg.IncrementalAlterConfigsResponse) {
	for _, resource := range request.Resources {
		err := c.configure(resource.ResourceType, resource.ResourceName, request.ValidateOnly, func(own map[string]string, now *settings.Topic) error {
			return c.applyEdits(own, now, resource.Configs)
		})
		response.Resources = append(response.Resources, kmsg.IncrementalAlterConfigsResponseResource{
			ResourceType: resource.ResourceType, ResourceName: resource.ResourceName,
			ErrorCode: fault.Code(err), ErrorMessage: fault.Message(err),
		})
	}
}

func (c *conn) configure(kind kmsg.ConfigResourceType, name string, dryRun bool, edit func(map[string]string, *settings.Topic) error) error {
	if kind != kmsg.ConfigResourceTypeTopic {
		return fault.New(kerr.InvalidRequest, "only a topic's settings can be changed while the broker runs")
	}
	if err := c.authorize(name, Admin); err != nil {
		return err
	}
	return c.topics.Configure(name, dryRun, edit)
}

func (c *conn) applyEdits(own map[string]string, now *settings.Topic, edits []settingEdit) error {
	current, edited := map[string]settings.Value{}, map[string]bool{}
	for _, value := range c.settings.DescribeTopic(now) {
		current[value.Name] = value
	}
	for _, edit := range edits {
		if edited[edit.Name] {
			return fault.New(kerr.InvalidRequest, "the request names the setting %q more than once", edit.Name)
		}
		edited[edit.Name] = true
		switch {
		case edit.Op == kmsg.IncrementalAlterConfigOpDelete:
			delete(own, edit.Name)
		case edit.Value == nil || edit.Op < 0 || edit.Op > kmsg.IncrementalAlterConfigOpSubtract:
			return fault.New(kerr.InvalidRequest, "the change to %q has no value, or an unknown operation", edit.Name)
		case edit.Op == kmsg.IncrementalAlterConfigOpSet:
			own[edit.Name] = *edit.Value
		case current[edit.Name].Type != kmsg.ConfigTypeList:
			return fault.New(kerr.InvalidConfig, "the setting %q is not a list", edit.Name)
		default:
			items, given := settings.SplitList(current[edit.Name].Text), settings.SplitList(*edit.Value)
			if edit.Op == kmsg.IncrementalAlterConfigOpAppend {
				items = distinct(append(items, given...), itself)
			} else {
				items = slices.DeleteFunc(items, func(item string) bool { return slices.Contains(given, item) })
			}
			own[edit.Name] = strings.Join(items, ",")
		}
	}
	return nil
}
