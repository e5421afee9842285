package rest

import (
	_ "embed"
	"regexp"
	"strings"

	"github.com/kanon/kanon/internal/base/buildinfo"
	"go.yaml.in/yaml/v3"
)

// componentsYAML describes the parameters and bodies that routes name.
//
//go:embed components.yaml
var componentsYAML []byte

var pathVariable = regexp.MustCompile(`\{(\w+)\}`)

// describe answers with the OpenAPI description, made from the route table.
func describe(*call) (any, error) {
	var components object
	if err := yaml.Unmarshal(componentsYAML, &components); err != nil {
		return nil, err
	}
	paths := map[string]object{}
	for _, r := range routes() {
		if paths[r.path] == nil {
			paths[r.path] = object{}
		}
		paths[r.path][strings.ToLower(r.method)] = r.operation()
	}
	return object{
		"openapi": "3.0.3",
		"info": object{
			"title":       "Kanon",
			"version":     buildinfo.Version(),
			"description": "Confluent Schema Registry's API, and Kanon's own routes under /kanon/v1. A path can also follow /contexts/{context}.",
		},
		"paths":      paths,
		"components": components,
		"security":   []object{{}, {"basic": []string{}}, {"bearer": []string{}}},
	}, nil
}

func (r route) operation() object {
	parameters := []object{}
	for _, variable := range pathVariable.FindAllStringSubmatch(r.path, -1) {
		parameters = append(parameters, reference("parameters", variable[1]+"InPath"))
	}
	for name := range strings.FieldsSeq(r.query) {
		parameters = append(parameters, reference("parameters", name))
	}
	responses := object{"default": object{"description": "A refusal", "content": content("Error", "")}}
	switch r.answer {
	case "Error":
	case "":
		responses["204"] = object{"description": "Done"}
	default:
		responses["200"] = object{"description": "The answer", "content": content(r.answer, r.mediaType)}
	}
	operation := object{"summary": r.summary, "parameters": parameters, "responses": responses}
	if r.body != "" {
		operation["requestBody"] = object{"required": true, "content": content(r.body, "")}
	}
	return operation
}

func content(schema, mediaType string) object {
	described := object{"schema": schemaNamed(schema)}
	if mediaType != "" {
		return object{mediaType: described}
	}
	return object{mediaTypes[0][0]: described, plainJSON: described}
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
