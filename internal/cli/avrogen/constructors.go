package avrogen

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/kanon/kanon/schemas/avro"
)

// constructors writes a function for each record. They are named last, so that asking
// for them renames nothing.
func (g *generator) constructors() {
	names := map[string]string{}
	for _, node := range g.named {
		if node.Kind == avro.Record {
			names[node.Name] = g.scope.claim("New" + g.typeNames[node.Name])
		}
	}
	for _, node := range g.named {
		if node.Kind != avro.Record {
			continue
		}
		g.line("\n// %s returns a new %s with the schema's defaults.", names[node.Name], g.typeNames[node.Name])
		g.line("func %s() *%s {\nv := new(%[2]s)", names[node.Name], g.typeNames[node.Name])
		for i, member := range g.fieldsOf(node) {
			field := node.Fields[i]
			if field.Default == "" && field.Type.Kind == avro.Record {
				g.line("v.%s = *%s()", member.goName, names[field.Type.Name])
			} else if field.Default != "" && field.Default != "null" {
				g.setDefault(node, field, "v."+member.goName)
			}
		}
		g.line("return v\n}")
	}
}

// setDefault assigns a constant where Go has one. Any other default is decoded from
// its binary encoding, which gives the very value that a reader would get.
func (g *generator) setDefault(record *avro.Node, field *avro.Field, target string) {
	encoded, err := field.AppendDefault(nil)
	if err != nil {
		g.err = cmp.Or(g.err, fmt.Errorf("the default of %s.%s cannot be used: %w", record.Name, field.Name, err))
		return
	}
	if constant := g.constant(field); constant != "" {
		g.line("%s = %s", target, constant)
		return
	}
	g.line("{")
	g.comment("The default is " + field.Default)
	g.line("r := wire.Default(%+q)", encoded)
	g.decode(field.Type, place{value: target})
	g.line("}")
}

// constant spells a field's default in Go, or returns "".
func (g *generator) constant(field *avro.Field) string {
	s, _ := g.scalarOf(field.Type)
	var text string
	switch {
	case s.goType == "bool", s.goType == "int32", s.goType == "int64":
		if _, err := strconv.Atoi(field.Default); err == nil || s.goType == "bool" {
			return field.Default
		}
	case s.goType == "float32", s.goType == "float64":
		if _, err := strconv.ParseFloat(field.Default, 32); err == nil && field.Default != "-0.0" {
			return field.Default
		}
	case s.goType == "string", field.Type.Kind == avro.Enum:
		if json.Unmarshal([]byte(field.Default), &text) == nil {
			return strconv.Quote(text)
		}
	}
	return ""
}
