// Package subjectname handles subjects that are qualified by a context, such as
// ":.eu:orders". A scope is a subject, a whole context (":.eu:"), or the top
// level ("").
package subjectname

import (
	"net/url"
	"strings"
)

const (
	// DefaultContext holds every subject that names no other.
	DefaultContext = "."
	// GlobalContext holds no schemas; its config and mode apply to all contexts.
	GlobalContext = ".__GLOBAL"
	// AllContexts starts a subject prefix that applies in every context.
	AllContexts = ":*:"
)

// Clean returns a subject's one spelling: the default context is not named.
func Clean(subject string) string {
	for strings.HasPrefix(subject, ":.:") {
		subject = subject[len(":.:"):]
	}
	if strings.HasPrefix(subject, ":.") {
		return Join(Split(subject))
	}
	return subject
}

// Split returns a subject's context and its name within it.
func Split(subject string) (context, name string) {
	if !strings.HasPrefix(subject, ":.") {
		return DefaultContext, subject
	}
	context, name, _ = strings.Cut(subject[1:], ":")
	return context, name
}

// Context returns a subject's context.
func Context(subject string) string {
	context, _ := Split(subject)
	return context
}

// ContextOfURL returns the context that a registry's URL ends in, such as
// http://host/contexts/.eu, or "" if it names none. The URL must be valid.
func ContextOfURL(address string) string {
	_, escaped, found := strings.Cut(address, "/contexts/")
	if !found {
		return ""
	}
	name, _ := url.PathUnescape(escaped)
	return CleanContext(name)
}

// CleanContext returns a context's one spelling: ".eu" for "eu" and ":.eu:" too.
func CleanContext(name string) string {
	return DefaultContext + strings.TrimPrefix(strings.Trim(name, ":"), ".")
}

// Join is the inverse of Split.
func Join(context, name string) string {
	if context == DefaultContext {
		return name
	}
	return ":" + context + ":" + name
}

// In returns what subject means when it is written within a context.
func In(context, subject string) string {
	if strings.HasPrefix(subject, ":.") {
		return Clean(subject)
	}
	return Join(context, subject)
}

// Beside returns the subject that a reference or an alias in referrer means.
func Beside(referrer, subject string) string { return In(Context(referrer), subject) }

// Spell is the inverse of In: it returns how a qualified subject is written within a
// context. One of the default context has no prefix, and so needs one within another.
func Spell(context, qualified string) string {
	if In(context, qualified) != qualified {
		return Whole(DefaultContext) + qualified
	}
	return qualified
}

// Whole names all subjects of a context, also of the default one.
func Whole(context string) string { return ":" + context + ":" }

// ShowsDefaults reports whether a registry answers for a scope with the server's
// config and mode where none is stored.
func ShowsDefaults(scope string) bool { return scope == "" || scope == Whole(GlobalContext) }

// Path returns the address of a subject in a registry's API.
func Path(subject string) string { return "/subjects/" + Segment(subject) }

// Segment escapes a name as one element of a URL's path. Dots alone would mean a
// folder, and Karapace reads a bare plus sign as a space.
func Segment(name string) string {
	if strings.Trim(name, ".") == "" {
		return strings.Repeat("%2E", len(name))
	}
	return strings.ReplaceAll(url.PathEscape(name), "+", "%2B")
}
