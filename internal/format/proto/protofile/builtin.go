package protofile

import (
	"strings"
	"sync"

	"github.com/bufbuild/protocompile"
	"google.golang.org/genproto/googleapis/type/calendarperiod"
	"google.golang.org/genproto/googleapis/type/color"
	"google.golang.org/genproto/googleapis/type/date"
	"google.golang.org/genproto/googleapis/type/datetime"
	"google.golang.org/genproto/googleapis/type/dayofweek"
	"google.golang.org/genproto/googleapis/type/decimal"
	"google.golang.org/genproto/googleapis/type/expr"
	"google.golang.org/genproto/googleapis/type/fraction"
	"google.golang.org/genproto/googleapis/type/interval"
	"google.golang.org/genproto/googleapis/type/latlng"
	"google.golang.org/genproto/googleapis/type/money"
	"google.golang.org/genproto/googleapis/type/month"
	"google.golang.org/genproto/googleapis/type/phone_number"
	"google.golang.org/genproto/googleapis/type/postaladdress"
	"google.golang.org/genproto/googleapis/type/quaternion"
	"google.golang.org/genproto/googleapis/type/timeofday"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/kanon/kanon/internal/base/schemalimit"
	"github.com/kanon/kanon/schemas"
)

var googleFiles = byPath(append(standardFiles(),
	calendarperiod.File_google_type_calendar_period_proto,
	color.File_google_type_color_proto,
	date.File_google_type_date_proto,
	datetime.File_google_type_datetime_proto,
	dayofweek.File_google_type_dayofweek_proto,
	decimal.File_google_type_decimal_proto,
	expr.File_google_type_expr_proto,
	fraction.File_google_type_fraction_proto,
	interval.File_google_type_interval_proto,
	latlng.File_google_type_latlng_proto,
	money.File_google_type_money_proto,
	month.File_google_type_month_proto,
	phone_number.File_google_type_phone_number_proto,
	postaladdress.File_google_type_postal_address_proto,
	quaternion.File_google_type_quaternion_proto,
	timeofday.File_google_type_timeofday_proto,
))

// standardFiles returns the files under google/protobuf that need no reference:
// those that Confluent's registry knows, and the features that editions import.
func standardFiles() (files []protoreflect.FileDescriptor) {
	standard := protocompile.WithStandardImports(protocompile.CompositeResolver(nil))
	for _, name := range []string{
		"any", "api", "descriptor", "duration", "empty", "field_mask", "source_context", "struct", "timestamp", "type", "wrappers",
		"cpp_features", "go_features", "java_features",
	} {
		found, err := standard.FindFileByPath("google/protobuf/" + name + ".proto")
		if err != nil {
			panic("built-in " + name + ": " + err.Error())
		}
		files = append(files, found.Desc)
	}
	return files
}

// confluentFiles are text, not generated code, which would claim their names in
// the process-wide registry and so clash with confluent-kafka-go.
var confluentFiles = map[string]string{
	"confluent/meta.proto": `syntax = "proto3"; package confluent;
		import "google/protobuf/descriptor.proto";
		message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; repeated Rule rules = 4; }
		message Rule { string name = 1; string doc = 2; string expr = 3; string sql = 4; }
		extend google.protobuf.FileOptions { Meta file_meta = 1088; }
		extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
		extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
		extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
		extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }`,
	"confluent/type/decimal.proto": `syntax = "proto3"; package confluent.type;
		message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }`,
	"confluent/type/variant.proto": `syntax = "proto3"; package confluent.type;
		message Variant { bytes metadata = 1; bytes value = 2; }`,
}

func byPath(files []protoreflect.FileDescriptor) map[string]protoreflect.FileDescriptor {
	index := map[string]protoreflect.FileDescriptor{}
	for _, file := range files {
		index[file.Path()] = file
	}
	return index
}

// IsBuiltIn reports whether a path can be imported without a reference.
func IsBuiltIn(path string) bool { return googleFiles[path] != nil || confluentFiles[path] != "" }

func mayBeBuiltIn(fullName string) bool {
	return strings.HasPrefix(fullName, "google.") || strings.HasPrefix(fullName, "confluent.")
}

type library struct {
	symbols
	byPath map[string]*File
	paths  map[*File]string
}

var (
	builtInOnce    sync.Once
	builtInLibrary library
)

// builtIns parses the built-in files when a schema first needs one.
func builtIns() *library {
	builtInOnce.Do(func() { builtInLibrary = parseBuiltIns() })
	return &builtInLibrary
}

func parseBuiltIns() library {
	l := library{newSymbols(), map[string]*File{}, map[*File]string{}}
	add := func(path, text string) {
		file, err := parseText(text, schemalimit.New(schemas.ParseOptions{}))
		if err != nil {
			panic("built-in " + path + ": " + err.Error())
		}
		l.byPath[path], l.paths[file] = file, path
		l.declare(&file.Scope, file.Package)
	}
	for path, descriptor := range googleFiles {
		add(path, descriptorText(protodesc.ToFileDescriptorProto(descriptor)))
	}
	for path, text := range confluentFiles {
		add(path, text)
	}
	return l
}

var scalarTypes = func() map[string]descriptorpb.FieldDescriptorProto_Type {
	types := map[string]descriptorpb.FieldDescriptorProto_Type{}
	for number := range descriptorpb.FieldDescriptorProto_Type_name {
		if kind := protoreflect.Kind(number); kind != protoreflect.MessageKind && kind != protoreflect.GroupKind && kind != protoreflect.EnumKind {
			types[kind.String()] = descriptorpb.FieldDescriptorProto_Type(number)
		}
	}
	return types
}()

// IsScalar reports whether a type name is one of the language's own.
func IsScalar(name string) bool { return scalarTypes[name] != 0 }

// IsBuiltIn reports whether a file of the set is one of the built-in ones.
func (s *Set) IsBuiltIn(file *File) bool {
	_, referenced := s.origins[file]
	return file != s.Root && !referenced
}
