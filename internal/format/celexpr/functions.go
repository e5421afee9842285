package celexpr

import (
	"net/mail"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/dlclark/regexp2"
	lru "github.com/hashicorp/golang-lru/v2"
)

var uuid = regexp.MustCompile(`^(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

var formats = map[string]func(string) bool{
	"isEmail":    isEmail,
	"isHostname": isHostname,
	"isIpv4":     func(s string) bool { address, err := netip.ParseAddr(s); return err == nil && address.Is4() },
	"isIpv6":     func(s string) bool { address, err := netip.ParseAddr(s); return err == nil && address.Is6() },
	"isUri":      func(s string) bool { uri := parseURI(s); return uri != nil && uri.IsAbs() },
	"isUriRef":   func(s string) bool { return parseURI(s) != nil },
	"isUuid":     uuid.MatchString,
}

func isEmail(s string) bool {
	address, err := mail.ParseAddress(s)
	return err == nil && address.Address == s && isHostname(s[strings.LastIndexByte(s, '@')+1:])
}

func isHostname(s string) bool {
	const longestName, longestLabel = 253, 63
	for label := range strings.SplitSeq(strings.TrimSuffix(s, "."), ".") {
		odd := strings.ContainsFunc(label, func(r rune) bool {
			return r != '-' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
		})
		if odd || label == "" || len(label) > longestLabel || label[0] == '-' || label[len(label)-1] == '-' {
			return false
		}
	}
	return len(s) <= longestName
}

func parseURI(s string) *url.URL {
	uri, err := url.Parse(s)
	if err != nil || strings.ContainsAny(s, " \"<>\\^`{|}") {
		return nil
	}
	return uri
}

// matchesWhole is the function that matches() stands for in Confluent's Java client.
const matchesWhole = "@matches"

var matchWhole = cel.Macros(
	cel.ReceiverMacro("matches", 1, func(f cel.MacroExprFactory, target ast.Expr, args []ast.Expr) (ast.Expr, *common.Error) {
		return f.NewCall(matchesWhole, target, args[0]), nil
	}),
	cel.GlobalMacro("matches", 2, func(f cel.MacroExprFactory, _ ast.Expr, args []ast.Expr) (ast.Expr, *common.Error) {
		return f.NewCall(matchesWhole, args...), nil
	}),
)

var matchers, _ = lru.New[string, func(string) (bool, error)](256) // Only a size of 0 fails.

func matches(text, pattern ref.Val) ref.Val {
	source := string(pattern.(types.String))
	match, ok := matchers.Get(source)
	if !ok {
		var err error
		if match, err = compileWhole(source); err != nil {
			return types.WrapErr(err)
		}
		matchers.Add(source, match)
	}
	matched, err := match(string(text.(types.String)))
	if err != nil {
		// The library's own error quotes the text.
		return types.NewErr("the pattern %q took more than a second", source)
	}
	return types.Bool(matched)
}

// compileWhole uses RE2 where it can, and backtracks only for what RE2 lacks, such
// as lookahead.
func compileWhole(pattern string) (func(string) (bool, error), error) {
	whole := `\A(?:` + pattern + `)\z`
	if linear, err := regexp.Compile(whole); err == nil {
		return func(s string) (bool, error) { return linear.MatchString(s), nil }, nil
	}
	backtracking, err := regexp2.Compile(whole, regexp2.RE2)
	if err != nil {
		return nil, err
	}
	backtracking.MatchTimeout = time.Second
	return backtracking.MatchString, nil
}

// stringFunctions adds Confluent's checks of formats. It also replaces two functions
// of the strings extension, which would allocate before any limit could stop them.
func stringFunctions() []cel.EnvOption {
	text, list := cel.StringType, cel.ListType(cel.StringType)
	options := []cel.EnvOption{
		cel.Function(matchesWhole, cel.Overload("matches_whole", []*cel.Type{text, text}, cel.BoolType, cel.BinaryBinding(matches))),
		cel.Function("replace",
			cel.MemberOverload("string_replace_string_string", []*cel.Type{text, text, text}, text, cel.FunctionBinding(replace)),
			cel.MemberOverload("string_replace_string_string_int", []*cel.Type{text, text, text, cel.IntType}, text, cel.FunctionBinding(replace))),
		cel.Function("join",
			cel.MemberOverload("list_join", []*cel.Type{list}, text, cel.UnaryBinding(func(items ref.Val) ref.Val { return join(items, types.String("")) })),
			cel.MemberOverload("list_join_string", []*cel.Type{list, text}, text, cel.BinaryBinding(join))),
	}
	for name, holds := range formats {
		test := cel.UnaryBinding(func(s ref.Val) ref.Val { return types.Bool(holds(string(s.(types.String)))) })
		options = append(options, cel.Function(name, cel.MemberOverload("string_"+name, []*cel.Type{text}, cel.BoolType, test)))
	}
	return options
}

func replace(args ...ref.Val) ref.Val {
	text, old, replacement := string(args[0].(types.String)), string(args[1].(types.String)), string(args[2].(types.String))
	count := strings.Count(text, old)
	if len(args) > 3 && args[3].(types.Int) >= 0 {
		count = min(count, int(args[3].(types.Int)))
	}
	if count*len(replacement) > maxSize {
		return types.WrapErr(ErrCost)
	}
	return types.String(strings.Replace(text, old, replacement, count))
}

func join(items, separator ref.Val) ref.Val {
	var joined strings.Builder
	var before types.String
	for it := items.(traits.Lister).Iterator(); it.HasNext() == types.True; before = separator.(types.String) {
		item, ok := it.Next().(types.String)
		if !ok {
			return types.NewErr("join takes a list of strings")
		}
		joined.WriteString(string(before + item))
		if joined.Len() > maxSize {
			return types.WrapErr(ErrCost)
		}
	}
	return types.String(joined.String())
}

// timeUnits holds the units of timestamp.of, and the precisions of timestamp.
var timeUnits = map[ref.Val]time.Duration{
	types.String("seconds"): time.Second, types.String("millis"): time.Millisecond,
	types.String("micros"): time.Microsecond, types.String("nanos"): time.Nanosecond,
	types.Int(0): time.Second, types.Int(3): time.Millisecond, types.Int(6): time.Microsecond, types.Int(9): time.Nanosecond,
}

func timeFunctions() []cel.EnvOption {
	return []cel.EnvOption{
		cel.Function("timestamp.of",
			cel.Overload("timestamp_of", []*cel.Type{cel.DynType}, cel.TimestampType, cel.UnaryBinding(timestampOf)),
			cel.Overload("timestamp_of_unit", []*cel.Type{cel.DynType, cel.StringType}, cel.TimestampType, cel.BinaryBinding(timestampIn))),
		cel.Function("timestamp",
			cel.Overload("timestamp_precision", []*cel.Type{cel.DynType, cel.IntType}, cel.TimestampType, cel.BinaryBinding(timestampIn))),
	}
}

func timestampOf(value ref.Val) ref.Val {
	if value.Type() == types.IntType {
		return types.NewErr("timestamp.of needs the unit of a number: seconds, millis, micros or nanos")
	}
	return value.ConvertToType(types.TimestampType)
}

// timestampIn also takes a timestamp, which is what an Avro number may have become.
func timestampIn(value, unitName ref.Val) ref.Val {
	unit, ok := timeUnits[unitName]
	if !ok {
		return types.NewErr("%v is neither a unit (seconds, millis, micros, nanos) nor a precision (0, 3, 6, 9)", unitName)
	}
	count, ok := value.(types.Int)
	if !ok {
		return value.ConvertToType(types.TimestampType)
	}
	perSecond := types.Int(time.Second / unit)
	whole := (count / perSecond).ConvertToType(types.TimestampType)
	if instant, ok := whole.(types.Timestamp); ok {
		return instant.Add(types.Duration{Duration: time.Duration(count%perSecond) * unit})
	}
	return whole
}
