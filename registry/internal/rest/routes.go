package rest

import "net/http"

const (
	get  = http.MethodGet
	post = http.MethodPost
	put  = http.MethodPut
	del  = http.MethodDelete

	paging          = " offset limit"
	associationKeys = "resourceType associationType lifecycle" + paging
)

// routes lists the API. The router scans it in order, so what producers and
// consumers ask most comes first.
func routes() []route {
	return []route{
		{method: get, path: "/schemas/ids/{id}", handle: getSchema, summary: "Read a schema by ID", query: "subject format fetchMaxId referenceFormat", answer: "Schema"},
		{method: get, path: "/subjects/{subject}/versions/{version}", handle: getVersion, summary: "Read a version", query: "deleted format referenceFormat", answer: "Version"},
		{method: post, path: "/subjects/{subject}/versions", handle: register, summary: "Register a schema", query: "normalize force format", body: "SchemaRequest", answer: "Version"},
		{method: post, path: "/subjects/{subject}", handle: lookup, summary: "Find the version that holds a schema", query: "normalize deleted format", body: "SchemaRequest", answer: "Version"},
		{method: get, path: "/associations/resources/{namespace}/{name}", handle: associationsOfResource, summary: "List a resource's associations", query: associationKeys, answer: "[Association]"},
		{method: get, path: "/schemas/guids/{guid}", handle: getSchemaByGUID, summary: "Read a schema by GUID", query: "format", answer: "Schema"},

		{method: get, path: "/schemas", handle: listSchemas, summary: "List versions with their schemas", query: "subjectPrefix deleted latestOnly aliases ruleType" + paging, answer: "[Version]"},
		{method: get, path: "/schemas/types", handle: listTypes, summary: "List the schema types", answer: "[string]"},
		{method: get, path: "/schemas/ids/{id}/schema", handle: getSchemaText, summary: "Read a schema's bare text by ID", query: "subject format", answer: "Text"},
		{method: get, path: "/schemas/ids/{id}/subjects", handle: subjectsOfID, summary: "List the subjects that hold an ID", query: "subject deleted" + paging, answer: "[string]"},
		{method: get, path: "/schemas/ids/{id}/versions", handle: versionsOfID, summary: "List the versions that hold an ID", query: "subject deleted" + paging, answer: "[SubjectVersion]"},
		{method: get, path: "/schemas/guids/{guid}/ids", handle: idsOfGUID, summary: "List a GUID's ID in each context", answer: "[ContextID]"},

		{method: get, path: "/subjects", handle: listSubjects, summary: "List subjects", query: "subjectPrefix deleted deletedOnly" + paging, answer: "[string]"},
		{method: del, path: "/subjects/{subject}", handle: deleteSubject, summary: "Delete a subject", query: "permanent", answer: "[integer]"},
		{method: get, path: "/subjects/{subject}/metadata", handle: latestWithMetadata, summary: "Read the newest version with some metadata", query: "key value deleted format", answer: "Version"},
		{method: get, path: "/subjects/{subject}/versions", handle: listVersions, summary: "List a subject's version numbers", query: "deleted deletedOnly deletedAsNegative" + paging, answer: "[integer]"},
		{method: del, path: "/subjects/{subject}/versions/{version}", handle: deleteVersion, summary: "Delete a version", query: "permanent", answer: "integer"},
		{method: get, path: "/subjects/{subject}/versions/{version}/schema", handle: getVersionText, summary: "Read a version's bare text", query: "deleted format", answer: "Text"},
		{method: get, path: "/subjects/{subject}/versions/{version}/referencedby", handle: referencedBy, summary: "List the IDs that refer to a version", query: "deleted" + paging, answer: "[integer]"},

		{method: post, path: "/compatibility/subjects/{subject}/versions", handle: checkCompatibility, summary: "Check a schema as a registration would", query: "normalize verbose", body: "SchemaRequest", answer: "Compatibility"},
		{method: post, path: "/compatibility/subjects/{subject}/versions/{version}", handle: checkCompatibility, summary: "Check a schema against one version", query: "normalize verbose", body: "SchemaRequest", answer: "Compatibility"},

		{method: get, path: "/config", handle: getConfig, summary: "Read the top-level config", query: "defaultToGlobal", answer: "Config"},
		{method: put, path: "/config", handle: putConfig, summary: "Change the top-level config", body: "Config", answer: "Config"},
		{method: del, path: "/config", handle: deleteConfig, summary: "Remove the top-level config", answer: "Config"},
		{method: get, path: "/config/{subject}", handle: getConfig, summary: "Read a subject's or context's config", query: "defaultToGlobal", answer: "Config"},
		{method: put, path: "/config/{subject}", handle: putConfig, summary: "Change a subject's or context's config", body: "Config", answer: "Config"},
		{method: del, path: "/config/{subject}", handle: deleteConfig, summary: "Remove a subject's or context's config", answer: "Config"},
		{method: get, path: "/mode", handle: getMode, summary: "Read the top-level mode", query: "defaultToGlobal", answer: "Mode"},
		{method: put, path: "/mode", handle: putMode, summary: "Set the top-level mode", query: "force", body: "Mode", answer: "Mode"},
		{method: del, path: "/mode", handle: deleteMode, summary: "Remove the top-level mode", query: "recursive", answer: "Mode"},
		{method: get, path: "/mode/{subject}", handle: getMode, summary: "Read a subject's or context's mode", query: "defaultToGlobal", answer: "Mode"},
		{method: put, path: "/mode/{subject}", handle: putMode, summary: "Set a subject's or context's mode", query: "force", body: "Mode", answer: "Mode"},
		{method: del, path: "/mode/{subject}", handle: deleteMode, summary: "Remove a subject's or context's mode", query: "recursive", answer: "Mode"},

		{method: get, path: "/contexts", handle: listContexts, summary: "List contexts", query: "contextPrefix" + paging, answer: "[string]"},
		{method: del, path: "/contexts/{context}", handle: deleteContext, summary: "Delete an empty context"},

		{method: get, path: "/associations/subjects/{subject}", handle: associationsOfSubject, summary: "List a subject's associations", query: associationKeys, answer: "[Association]"},
		{method: get, path: "/associations/resources/{resourceId}", handle: associationsOfResourceID, summary: "List associations by resource ID", query: associationKeys, answer: "[Association]"},
		unsupported(put, "/associations/resources/{resourceId}", associationWrites),
		unsupported(del, "/associations/resources/{resourceId}", associationWrites),
		unsupported(post, "/associations", associationWrites),
		unsupported(post, "/associations:batchMutate", associationWrites),
		unsupported(post, "/associations:batchGet", "Reading associations in a batch"),
		unsupported(post, "/subjects/{subject}/versions/{version}/tags", tagEditing),

		{method: get, path: "/", handle: root, summary: "Answer with an empty object", answer: "object"},
		{method: post, path: "/", handle: root, summary: "Answer with an empty object", answer: "object"},
		{method: get, path: "/v1/metadata/id", handle: clusterIDs, summary: "Name the Kafka and registry clusters", answer: "object"},
		{method: get, path: "/v1/metadata/version", handle: serverVersion, summary: "Read the server's version", answer: "object"},
		{method: get, path: "/v1/metadata/deployment", handle: deployment, summary: "List the deployment's attributes", answer: "object"},

		{method: get, path: "/health/live", handle: live, summary: "Answer while the process runs", answer: "Health", public: true, mediaType: plainJSON},
		{method: get, path: "/health/ready", handle: ready, summary: "Answer 200 once the log is replayed, and 503 while draining", answer: "Health", public: true, mediaType: plainJSON},
		{method: get, path: "/metrics", handle: serveMetrics, summary: "Read Prometheus metrics", answer: "Text", mediaType: "text/plain"},

		{method: post, path: "/kanon/v1/subjects/{subject}/check", handle: explainChange, summary: "Check a schema, with warnings, counterexamples and a repair", query: "version normalize", body: "SchemaRequest", answer: "Report"},
		{method: get, path: "/kanon/v1/subjects/{subject}/strict", handle: getStrict, summary: "Read whether a subject refuses hazards", answer: "Strict"},
		{method: put, path: "/kanon/v1/subjects/{subject}/strict", handle: putStrict, summary: "Set whether a subject refuses hazards", body: "Strict", answer: "Strict"},
		{method: get, path: "/kanon/v1/revision", handle: getRevision, summary: "Read the digest of all subjects and settings", answer: "Revision"},
		{method: post, path: "/kanon/v1/apply", handle: applyChanges, summary: "Make several changes, or none", body: "ApplyRequest", answer: "ApplyResponse"},
		{method: get, path: "/kanon/v1/highest-ids", handle: getHighestIDs, summary: "Read the highest ID ever given in each context", answer: "HighestIDs"},
		{method: put, path: "/kanon/v1/highest-ids", handle: putHighestIDs, summary: "Raise the highest IDs", body: "HighestIDs", answer: "HighestIDs"},
		{method: get, path: "/kanon/v1/backup", handle: backup, summary: "Read the whole registry, one record on each line", answer: "Record", mediaType: jsonLines},
		{method: post, path: "/kanon/v1/restore", handle: restore, summary: "Append a part of a backup", body: "RestoreRequest", answer: "Revision"},
		{method: get, path: "/kanon/v1/openapi.json", handle: describe, summary: "Read this description", answer: "object", mediaType: plainJSON},
	}
}

// What Kanon leaves out.
const (
	associationWrites = "Changing associations"
	tagEditing        = "Editing or searching tags inside a schema"
)

func unsupported(method, path, what string) route {
	return route{method: method, path: path, summary: what + " is not supported", answer: "Error", handle: func(*call) (any, error) {
		return nil, notSupported(what)
	}}
}
