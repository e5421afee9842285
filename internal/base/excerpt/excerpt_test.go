package excerpt

import "testing"

func TestOf(t *testing.T) {
	for text, want := range map[string]string{"": "", "abc": "abc", "abcd": "abc...", "注文書": "注文書", "注文書類": "注文書..."} {
		if got := Of(text, 3); got != want {
			t.Errorf("Of(%q, 3) = %q, want %q", text, got, want)
		}
	}
}
