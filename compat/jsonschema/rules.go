package jsonschema

import (
	"strings"

	"github.com/kanon/kanon/compat"
)

// rule describes one of Confluent's incompatible kinds of difference.
type rule struct {
	// message is worded by say.
	message string
	// lenient is set if the LENIENT policy accepts the difference.
	lenient bool
}

const (
	keywordAdded  = "The {reader} schema has a keyword at path '{path}' that the {writer} schema lacks"
	valueLower    = "The value at path '{path}' is lower in the {reader} schema than in the {writer} schema"
	valueHigher   = "The value at path '{path}' is higher in the {reader} schema than in the {writer} schema"
	valueDiffers  = "The value at path '{path}' differs between the {reader} schema and the {writer} schema"
	typeDiffers   = "The type at path '{path}' differs between the {reader} schema and the {writer} schema"
	allowsLess    = "The {reader} schema allows less at path '{path}' than the {writer} schema does"
	demandsMore   = "The {reader} schema demands more at path '{path}' than the {writer} schema does"
	addedToOpen   = "The {reader} schema constrains the entry at path '{path}', where the open content model of the {writer} schema allows any value"
	addedRequired = "The {reader} schema requires the property at path '{path}', which the {writer} schema does not declare"
	addedPartial  = "The {reader} schema declares the entry at path '{path}' more narrowly than the partially open content model of the {writer} schema"
	goneClosed    = "The {writer} schema declares an entry at path '{path}' that the closed content model of the {reader} schema refuses"
	gonePartial   = "The {writer} schema declares an entry at path '{path}' that the partially open content model of the {reader} schema does not cover"
)

var rules = map[string]rule{
	"SCHEMA_ADDED":  {message: keywordAdded},
	"TYPE_CHANGED":  {message: typeDiffers},
	"TYPE_NARROWED": {message: "The {reader} schema takes only integers at path '{path}', where the {writer} schema takes any number"},

	"MAX_LENGTH_ADDED": {message: keywordAdded}, "MAX_LENGTH_DECREASED": {message: valueLower},
	"MIN_LENGTH_ADDED": {message: keywordAdded}, "MIN_LENGTH_INCREASED": {message: valueHigher},
	"PATTERN_ADDED": {message: keywordAdded}, "PATTERN_CHANGED": {message: valueDiffers},
	"MAXIMUM_ADDED": {message: keywordAdded}, "MAXIMUM_DECREASED": {message: valueLower},
	"MINIMUM_ADDED": {message: keywordAdded}, "MINIMUM_INCREASED": {message: valueHigher},
	"EXCLUSIVE_MAXIMUM_ADDED": {message: keywordAdded}, "EXCLUSIVE_MAXIMUM_DECREASED": {message: valueLower},
	"EXCLUSIVE_MINIMUM_ADDED": {message: keywordAdded}, "EXCLUSIVE_MINIMUM_INCREASED": {message: valueHigher},
	"MULTIPLE_OF_ADDED": {message: keywordAdded}, "MULTIPLE_OF_EXPANDED": {message: valueHigher}, "MULTIPLE_OF_CHANGED": {message: valueDiffers},
	"ENUM_ARRAY_NARROWED": {message: allowsLess}, "ENUM_ARRAY_CHANGED": {message: valueDiffers},

	"MAX_PROPERTIES_ADDED": {message: keywordAdded}, "MAX_PROPERTIES_DECREASED": {message: valueLower},
	"MIN_PROPERTIES_ADDED": {message: keywordAdded}, "MIN_PROPERTIES_INCREASED": {message: valueHigher},
	"DEPENDENCY_ARRAY_ADDED": {message: keywordAdded}, "DEPENDENCY_SCHEMA_ADDED": {message: keywordAdded},
	"DEPENDENCY_ARRAY_EXTENDED": {message: demandsMore}, "DEPENDENCY_ARRAY_CHANGED": {message: valueDiffers},
	"REQUIRED_ATTRIBUTE_ADDED": {message: "The property at path '{path}' is required in the {reader} schema but optional in the {writer} schema"},

	"ADDITIONAL_PROPERTIES_REMOVED":   {message: allowsLess, lenient: true},
	"ADDITIONAL_PROPERTIES_NARROWED":  {message: allowsLess, lenient: true},
	"UNEVALUATED_PROPERTIES_REMOVED":  {message: allowsLess, lenient: true},
	"UNEVALUATED_PROPERTIES_NARROWED": {message: allowsLess, lenient: true},

	"REQUIRED_PROPERTY_ADDED_TO_OPEN_CONTENT_MODEL":                {message: addedRequired},
	"REQUIRED_PROPERTY_ADDED_TO_UNOPEN_CONTENT_MODEL":              {message: addedRequired},
	"REQUIRED_PROPERTY_WITH_DEFAULT_ADDED_TO_OPEN_CONTENT_MODEL":   {message: addedToOpen, lenient: true},
	"OPTIONAL_PROPERTY_ADDED_TO_OPEN_CONTENT_MODEL":                {message: addedToOpen, lenient: true},
	"PROPERTY_ADDED_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL":   {message: addedPartial, lenient: true},
	"PROPERTY_REMOVED_FROM_CLOSED_CONTENT_MODEL":                   {message: goneClosed, lenient: true},
	"PROPERTY_REMOVED_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL": {message: gonePartial, lenient: true},

	"MAX_ITEMS_ADDED": {message: keywordAdded}, "MAX_ITEMS_DECREASED": {message: valueLower},
	"MIN_ITEMS_ADDED": {message: keywordAdded}, "MIN_ITEMS_INCREASED": {message: valueHigher},
	"MAX_CONTAINS_ADDED": {message: keywordAdded}, "MAX_CONTAINS_DECREASED": {message: valueLower},
	"MIN_CONTAINS_ADDED": {message: keywordAdded}, "MIN_CONTAINS_INCREASED": {message: valueHigher},
	"UNIQUE_ITEMS_ADDED":       {message: keywordAdded},
	"ADDITIONAL_ITEMS_REMOVED": {message: allowsLess}, "ADDITIONAL_ITEMS_NARROWED": {message: allowsLess},
	"UNEVALUATED_ITEMS_REMOVED": {message: allowsLess}, "UNEVALUATED_ITEMS_NARROWED": {message: allowsLess},

	"ITEM_ADDED_TO_OPEN_CONTENT_MODEL":                         {message: addedToOpen},
	"ITEM_ADDED_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL":   {message: addedPartial},
	"ITEM_REMOVED_FROM_CLOSED_CONTENT_MODEL":                   {message: goneClosed},
	"ITEM_REMOVED_NOT_COVERED_BY_PARTIALLY_OPEN_CONTENT_MODEL": {message: gonePartial},

	"NOT_TYPE_EXTENDED":                {message: "The {reader} schema rules out more at path '{path}' than the {writer} schema does"},
	"COMBINED_TYPE_CHANGED":            {message: "The {reader} schema combines the subschemas at path '{path}' in another way than the {writer} schema"},
	"PRODUCT_TYPE_EXTENDED":            {message: demandsMore},
	"SUM_TYPE_NARROWED":                {message: "The {reader} schema has fewer alternatives at path '{path}' than the {writer} schema"},
	"COMBINED_TYPE_SUBSCHEMAS_CHANGED": {message: "A part of the {writer} schema at path '{path}' has no compatible counterpart in the {reader} schema"},
}

// say fills in a sentence's {reader}, {writer} and {path}.
func say(sentence string, c compat.Comparison, path string) string {
	reader, writer := c.Sides()
	return strings.NewReplacer("{reader}", reader, "{writer}", writer, "{path}", path).Replace(sentence)
}
