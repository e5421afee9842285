// Package console produces records from lines of text and prints records as
// lines of text, with the properties of Confluent's console tools.
package console
