package httpd

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/kanon/kanon/internal/base/buildinfo"
	"go.yaml.in/yaml/v3"
)

type object = map[string]any

// commonComponents are those that every family may name.
const commonComponents = `
securitySchemes:
  basic: {type: http, scheme: basic}
  bearer: {type: http, scheme: bearer}
parameters:
  limit: {name: limit, in: query, schema: {type: integer}, description: 'The most items to answer with.'}
  offset: {name: offset, in: query, schema: {type: integer}, description: 'The number of items to skip.'}
schemas:
  Error:
    type: object
    required: [error_code, message]
    properties: {error_code: {type: integer}, message: {type: string}}
  Text: {description: Text that is not wrapped in JSON.}
`

// Describe returns the OpenAPI description of all routes on the call's handler.
// A path variable such as {subject} is described by the parameter
// "subjectInPath" if a family has one, and is otherwise a string.
func Describe(c *Call, title, description string) (any, error) {
	components, err := c.handler.components()
	if err != nil {
		return nil, err
	}
	paths := map[string]object{}
	for _, e := range c.handler.router.endpoints {
		if e.Summary == "" {
			continue
		}
		if paths[e.Path] == nil {
			paths[e.Path] = object{}
		}
		paths[e.Path][strings.ToLower(e.Method)] = e.operation(components["parameters"])
	}
	return object{
		"openapi":    "3.0.3",
		"info":       object{"title": title, "version": buildinfo.Version(), "description": description},
		"servers":    []object{{"url": c.PathPrefix() + "/"}},
		"paths":      paths,
		"components": components,
		"security":   []object{{}, {"basic": []string{}}, {"bearer": []string{}}},
	}, nil
}

// components merges those of all families, by section and name.
func (h *Handler) components() (map[string]object, error) {
	var merged map[string]object
	if err := yaml.Unmarshal([]byte(commonComponents), &merged); err != nil {
		return nil, err
	}
	for _, family := range h.families {
		var own struct{ Parameters, Schemas object }
		if err := yaml.Unmarshal(family.Components, &own); err != nil {
			return nil, err
		}
		for section, named := range map[string]object{"parameters": own.Parameters, "schemas": own.Schemas} {
			for name, component := range named {
				if earlier, taken := merged[section][name]; taken && !reflect.DeepEqual(earlier, component) {
					return nil, fmt.Errorf("two families describe %s/%s differently", section, name)
				}
				merged[section][name] = component
			}
		}
	}
	return merged, nil
}

func (e *endpoint) operation(described object) object {
	parameters := []object{}
	for _, name := range e.variables {
		parameter := object{"name": name, "in": "path", "required": true, "schema": schemaNamed("string")}
		if described[name+"InPath"] != nil {
			parameter = reference("parameters", name+"InPath")
		}
		parameters = append(parameters, parameter)
	}
	for name := range strings.FieldsSeq(e.Query) {
		parameters = append(parameters, reference("parameters", name))
	}
	responses := object{"default": object{"description": "A refusal", "content": content("Error", e.family.Produces)}}
	switch e.Answer {
	case "Error":
	case "":
		responses["204"] = object{"description": "Done"}
	default:
		responses["200"] = object{"description": "The answer", "content": content(e.Answer, e.Produces)}
	}
	operation := object{"summary": e.Summary, "parameters": parameters, "responses": responses}
	if e.Body != "" {
		operation["requestBody"] = object{"required": true, "content": content(e.Body, e.Consumes)}
	}
	return operation
}

func content(schema string, mediaTypes []string) object {
	described := object{}
	for _, name := range mediaTypes {
		described[name] = object{"schema": schemaNamed(schema)}
	}
	return described
}

// schemaNamed takes a component's name, a JSON type in lower case, or either in brackets.
func schemaNamed(name string) object {
	if item, isList := strings.CutPrefix(name, "["); isList {
		return object{"type": "array", "items": schemaNamed(strings.TrimSuffix(item, "]"))}
	}
	if name == strings.ToLower(name) {
		return object{"type": name}
	}
	return reference("schemas", name)
}

func reference(section, name string) object {
	return object{"$ref": "#/components/" + section + "/" + name}
}
