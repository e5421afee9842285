package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kanon/kanon/internal/base/textfile"
	"github.com/kanon/kanon/schemas/contract"
)

// ruleSetFlag is the path of a file that holds a rule set as the REST API spells it.
type ruleSetFlag string

func (f *ruleSetFlag) add(cmd *cobra.Command, usage string) {
	cmd.Flags().StringVar((*string)(f), "rule-set", "", usage)
}

// read returns nil if the flag was not given. It refuses an unknown member, since a
// misspelt one would leave a rule out.
func (f *ruleSetFlag) read() (*contract.RuleSet, error) {
	if *f == "" {
		return nil, nil
	}
	text, err := textfile.Read(string(*f))
	if err != nil {
		return nil, err
	}
	set := &contract.RuleSet{}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(set)
	if err == nil && strings.TrimSpace(text[decoder.InputOffset():]) != "" {
		err = errors.New("more text follows the rule set")
	}
	if err == nil {
		err = set.Validate()
	}
	if err != nil {
		return nil, fmt.Errorf(`%s is not a rule set such as {"domainRules": [...]}: %w`, *f, err)
	}
	return set, nil
}
