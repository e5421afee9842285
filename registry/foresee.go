package registry

import "encoding/json"

// CheckDelete returns the refusal that DeleteVersion would meet now, or for the number
// 0 DeleteSubject. It writes nothing, and is exported only for Kanon's own packages.
func (c Caller) CheckDelete(name string, number int, permanent bool) (err error) {
	if number == 0 {
		_, _, err = c.deleteSubject(c.state(), name, permanent)
	} else {
		_, _, err = c.deleteVersion(c.state(), name, number, permanent)
	}
	if err != nil {
		return err
	}
	return c.RequirePrimary()
}

// CheckConfig returns the refusal that UpdateConfig would meet now. It writes nothing,
// and is exported only for Kanon's own packages.
func (c Caller) CheckConfig(name string, patch map[string]json.RawMessage) error {
	if _, _, err := c.updateConfig(c.state(), name, patch); err != nil {
		return err
	}
	return c.RequirePrimary()
}
