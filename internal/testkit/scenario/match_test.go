package scenario

import "testing"

// A matcher that accepted everything would pass every scenario, so each
// operator is tried on a value that fits and on one that does not.
func TestPatternsTellRightFromWrong(t *testing.T) {
	for _, c := range []struct{ pattern, fits, differs string }{
		{`{"a":1}`, `{"a":1,"b":2}`, `{"a":1.0}`},
		{`[1,"x"]`, `[1,"x"]`, `[1,"x",2]`},
		{`null`, `null`, `"null"`},
		{`{"a":{"$absent":true}}`, `{}`, `{"a":null}`},
		{`{"a":{"$not":1}}`, `{"a":2}`, `{}`},
		{`{"$any":[1,2]}`, `2`, `3`},
		{`{"$exact":{"a":1}}`, `{"a":1}`, `{"a":1,"b":2}`},
		{`{"$gt":1}`, `2`, `1`},
		{`{"$string":true}`, `"x"`, `""`},
		{`{"$has":[1]}`, `[2,1]`, `[2]`},
		{`{"$set":[1,2]}`, `[2,1]`, `[2,1,3]`},
		{`{"$json":"{\"a\":1}"}`, `"{ \"a\": 1 }"`, `"{}"`},
		{`{"$base64":["bc"]}`, `"YWJj"`, `"YWJk"`},
		{`{"$guid":""}`, `"d41d8cd9-8f00-b204-e980-0998ecf8427e"`, `"d41d8cd9"`},
	} {
		if !matches(parse(c.pattern), parse(c.fits)) {
			t.Errorf("%s does not match %s", c.pattern, c.fits)
		}
		if matches(parse(c.pattern), parse(c.differs)) {
			t.Errorf("%s matches %s", c.pattern, c.differs)
		}
	}
}
