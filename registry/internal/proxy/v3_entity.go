package proxy

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
)

// object is a JSON object of an answer.
type object = map[string]any

// each maps a list. The result is never nil, which would be encoded as null.
func each[T, R any](list []T, convert func(T) R) []R {
	converted := make([]R, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}

// resource is a place in the tree of v3's resources.
type resource struct {
	url, name string
	// keys are the fields that identify it, such as cluster_id and topic_name.
	keys object
}

// clusterResource is the root of that tree.
func (c *call) clusterResource(id string) resource {
	return resource{url: c.baseURL() + "/v3", name: "crn://"}.child("clusters", "kafka", "cluster_id", id)
}

// root is the cluster that the path names.
func (c *call) root() resource { return c.clusterResource(c.Var("cluster")) }

// child is an item of one of the resource's collections. In its resource name it
// is called label, and its entity gives the ID under key.
func (r resource) child(collection, label, key string, id any) resource {
	segment := url.PathEscape(fmt.Sprint(id))
	keys := object{key: id}
	maps.Copy(keys, r.keys)
	if collection != "" {
		r.url += "/" + collection
	}
	return resource{r.url + "/" + segment, r.name + "/" + label + "=" + segment, keys}
}

// single is a part of the resource of which there is just one.
func (r resource) single(name string) resource {
	return resource{r.url + "/" + name, r.name + "/" + name, r.keys}
}

func (r resource) topic(name string) resource { return r.child("topics", "topic", "topic_name", name) }
func (r resource) broker(id int32) resource   { return r.child("brokers", "broker", "broker_id", id) }

func (r resource) partition(index int32) resource {
	return r.child("partitions", "partition", "partition_id", index)
}

func (r resource) replica(broker int32) resource {
	return r.child("replicas", "replica", "broker_id", broker)
}

// link points at the resource.
func (r resource) link() object { return object{"related": r.url} }

// below points at something under the resource.
func (r resource) below(path string) object { return r.single(path).link() }

// entity describes the resource, with these fields besides its keys.
func (r resource) entity(kind string, fields object) object {
	maps.Copy(fields, r.keys)
	fields["kind"], fields["metadata"] = kind, object{"self": r.url, "resource_name": r.name}
	return fields
}

// collection finds the entities that a route lists. Its item routes pick one of them.
type collection struct {
	kind string
	list func(*call) ([]object, error)
}

func (k collection) all(c *call) (any, error) {
	entities, err := k.list(c)
	if entities == nil {
		entities = []object{}
	}
	return object{"kind": k.kind + "List", "metadata": object{"self": c.baseURL() + c.Path(), "next": nil}, "data": entities}, err
}

// one returns the handler for the entity whose fields equal the path's variables,
// given as pairs of a field and a variable.
func (k collection) one(pairs ...string) func(*call) (any, error) {
	return func(c *call) (any, error) {
		entities, err := k.list(c)
		if err != nil {
			return nil, err
		}
		for pair := range slices.Chunk(pairs, 2) {
			field, wanted := pair[0], c.Var(pair[1])
			entities = slices.DeleteFunc(entities, func(entity object) bool { return fmt.Sprint(entity[field]) != wanted })
			if len(entities) == 0 {
				return nil, notFound("There is no %s with the %s %q.", k.kind, field, wanted)
			}
		}
		return entities[0], nil
	}
}

// requireCluster refuses a path that names another cluster.
func (c *call) requireCluster() error {
	id, err := c.clusterID(c.ctx())
	if err == nil && id != c.Var("cluster") {
		return notFound("There is no cluster %q; this proxy serves %q.", c.Var("cluster"), id)
	}
	return err
}

func notSupported(*call) (any, error) {
	return nil, refuse(http.StatusNotImplemented, "This route is not supported. Of v3, Kanon has clusters, brokers, topics, configs, partitions, consumer groups and records.")
}
