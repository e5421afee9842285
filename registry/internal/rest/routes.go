package rest

import "github.com/kanon/kanon/registry/internal/httpd"

type route = httpd.Route[*call]

const (
	get  = httpd.Get
	post = httpd.Post
	put  = httpd.Put
	del  = httpd.Delete

	paging          = " offset limit"
	associationKeys = "resourceType associationType lifecycle" + paging
)

// routes lists the API. What producers and consumers ask most comes first.
func routes() []route {
	return []route{
		{Method: get, Path: "/schemas/ids/{id}", Handle: getSchema, Summary: "Read a schema by ID", Query: "subject format fetchMaxId referenceFormat findTags", Answer: "Schema", Hot: true},
		{Method: get, Path: "/subjects/{subject}/versions/{version}", Handle: getVersion, Summary: "Read a version", Query: "deleted format referenceFormat findTags", Answer: "Version", Hot: true},
		{Method: post, Path: "/subjects/{subject}/versions", Handle: register, Summary: "Register a schema", Query: "normalize force format", Body: "SchemaRequest", Answer: "Version", Hot: true},
		{Method: post, Path: "/subjects/{subject}", Handle: lookup, Summary: "Find the version that holds a schema", Query: "normalize deleted format", Body: "SchemaRequest", Answer: "Version", Hot: true},
		{Method: get, Path: "/associations/resources/{namespace}/{name}", Handle: listAssociations, Summary: "List a resource's associations", Query: associationKeys, Answer: "[Association]", Hot: true},
		{Method: get, Path: "/schemas/guids/{guid}", Handle: getSchemaByGUID, Summary: "Read a schema by GUID", Query: "format", Answer: "Schema", Hot: true},

		{Method: get, Path: "/schemas", Handle: listSchemas, Summary: "List versions with their schemas", Query: "subjectPrefix deleted latestOnly aliases ruleType" + paging, Answer: "[Version]"},
		{Method: get, Path: "/schemas/types", Handle: listTypes, Summary: "List the schema types", Answer: "[string]"},
		{Method: get, Path: "/schemas/ids/{id}/schema", Handle: getSchemaText, Summary: "Read a schema's bare text by ID", Query: "subject format", Answer: "Text"},
		{Method: get, Path: "/schemas/ids/{id}/subjects", Handle: subjectsOfID, Summary: "List the subjects that hold an ID", Query: "subject deleted" + paging, Answer: "[string]"},
		{Method: get, Path: "/schemas/ids/{id}/versions", Handle: versionsOfID, Summary: "List the versions that hold an ID", Query: "subject deleted" + paging, Answer: "[SubjectVersion]"},
		{Method: get, Path: "/schemas/guids/{guid}/ids", Handle: idsOfGUID, Summary: "List a GUID's ID in each context", Answer: "[ContextID]"},

		{Method: get, Path: "/subjects", Handle: listSubjects, Summary: "List subjects", Query: "subjectPrefix deleted deletedOnly" + paging, Answer: "[string]"},
		{Method: del, Path: "/subjects/{subject}", Handle: deleteSubject, Summary: "Delete a subject", Query: "permanent", Answer: "[integer]"},
		{Method: get, Path: "/subjects/{subject}/metadata", Handle: latestWithMetadata, Summary: "Read the newest version with some metadata", Query: "key value deleted format", Answer: "Version"},
		{Method: get, Path: "/subjects/{subject}/versions", Handle: listVersions, Summary: "List a subject's version numbers", Query: "deleted deletedOnly deletedAsNegative" + paging, Answer: "[integer]"},
		{Method: del, Path: "/subjects/{subject}/versions/{version}", Handle: deleteVersion, Summary: "Delete a version", Query: "permanent", Answer: "integer"},
		{Method: get, Path: "/subjects/{subject}/versions/{version}/schema", Handle: getVersionText, Summary: "Read a version's bare text", Query: "deleted format", Answer: "Text"},
		{Method: get, Path: "/subjects/{subject}/versions/{version}/referencedby", Handle: referencedBy, Summary: "List the IDs that refer to a version", Query: "deleted" + paging, Answer: "[integer]"},
		{Method: post, Path: "/subjects/{subject}/versions/{version}/tags", Handle: retag, Summary: "Register a copy of a version with other tags, metadata or rules", Body: "TagRequest", Answer: "Version"},

		{Method: post, Path: "/compatibility/subjects/{subject}/versions", Handle: checkCompatibility, Summary: "Check a schema as a registration would", Query: "normalize verbose", Body: "SchemaRequest", Answer: "Compatibility"},
		{Method: post, Path: "/compatibility/subjects/{subject}/versions/{version}", Handle: checkCompatibility, Summary: "Check a schema against one version", Query: "normalize verbose", Body: "SchemaRequest", Answer: "Compatibility"},

		{Method: get, Path: "/config", Handle: getConfig, Summary: "Read the top-level config", Query: "defaultToGlobal", Answer: "Config"},
		{Method: put, Path: "/config", Handle: putConfig, Summary: "Change the top-level config", Body: "Config", Answer: "Config"},
		{Method: del, Path: "/config", Handle: deleteConfig, Summary: "Remove the top-level config", Answer: "Config"},
		{Method: get, Path: "/config/{subject}", Handle: getConfig, Summary: "Read a subject's or context's config", Query: "defaultToGlobal", Answer: "Config"},
		{Method: put, Path: "/config/{subject}", Handle: putConfig, Summary: "Change a subject's or context's config", Body: "Config", Answer: "Config"},
		{Method: del, Path: "/config/{subject}", Handle: deleteConfig, Summary: "Remove a subject's or context's config", Answer: "Config"},
		{Method: get, Path: "/mode", Handle: getMode, Summary: "Read the top-level mode", Query: "defaultToGlobal", Answer: "Mode"},
		{Method: put, Path: "/mode", Handle: putMode, Summary: "Set the top-level mode", Query: "force", Body: "Mode", Answer: "Mode"},
		{Method: del, Path: "/mode", Handle: deleteMode, Summary: "Remove the top-level mode", Query: "recursive", Answer: "Mode"},
		{Method: get, Path: "/mode/{subject}", Handle: getMode, Summary: "Read a subject's or context's mode", Query: "defaultToGlobal", Answer: "Mode"},
		{Method: put, Path: "/mode/{subject}", Handle: putMode, Summary: "Set a subject's or context's mode", Query: "force", Body: "Mode", Answer: "Mode"},
		{Method: del, Path: "/mode/{subject}", Handle: deleteMode, Summary: "Remove a subject's or context's mode", Query: "recursive", Answer: "Mode"},

		{Method: get, Path: "/contexts", Handle: listContexts, Summary: "List contexts", Query: "contextPrefix" + paging, Answer: "[string]"},
		{Method: del, Path: "/contexts/{context}", Handle: deleteContext, Summary: "Delete an empty context"},

		{Method: get, Path: "/associations/subjects/{subject}", Handle: listAssociations, Summary: "List a subject's associations", Query: associationKeys, Answer: "[Association]"},
		{Method: get, Path: "/associations/resources/{resourceId}", Handle: listAssociations, Summary: "List associations by resource ID", Query: associationKeys, Answer: "[Association]"},
		{Method: post, Path: "/associations", Handle: writeAssociations, Summary: "Associate a resource with subjects", Query: "context dryRun", Body: "ResourceRequest", Answer: "Resource"},
		{Method: put, Path: "/associations/resources/{resourceId}", Handle: writeAssociations, Summary: "Add weak associations to a resource", Query: "context dryRun", Body: "ResourceRequest", Answer: "Resource"},
		{Method: del, Path: "/associations/resources/{resourceId}", Handle: deleteAssociations, Summary: "Delete a resource's associations", Query: "resourceType associationType cascadeLifecycle dryRun"},
		{Method: post, Path: "/associations:batchMutate", Handle: mutateAssociations, Summary: "Change the associations of several resources, answering 207", Query: "context dryRun", Body: "ResourceRequests", Answer: "ResourceResults"},
		{Method: post, Path: "/associations:batchGet", Handle: getAssociations, Summary: "Read the associations of several resources, answering 207", Query: "includeSchemas", Body: "ResourceQueries", Answer: "ResourceResults"},

		{Method: get, Path: "/", Handle: root, Summary: "Answer with an empty object", Answer: "object", Produces: append(MediaTypes(), "text/html")},
		{Method: post, Path: "/", Handle: root, Summary: "Answer with an empty object", Answer: "object"},
		{Method: get, Path: "/v1/metadata/id", Handle: clusterIDs, Summary: "Name the Kafka and registry clusters", Answer: "object"},
		{Method: get, Path: "/v1/metadata/version", Handle: serverVersion, Summary: "Read the server's version", Answer: "object"},
		{Method: get, Path: "/v1/metadata/deployment", Handle: deployment, Summary: "List the deployment's attributes", Answer: "object"},

		{Method: get, Path: "/health/live", Handle: live, Summary: "Answer while the process runs", Answer: "Health", Public: true, MediaType: plainJSON},
		{Method: get, Path: "/health/ready", Handle: ready, Summary: "Answer 200 once the log is replayed, and 503 while draining", Answer: "Health", Public: true, MediaType: plainJSON},
		{Method: get, Path: "/metrics", Handle: serveMetrics, Summary: "Read Prometheus metrics", Answer: "Text", MediaType: "text/plain"},

		{Method: post, Path: "/kanon/v1/subjects/{subject}/check", Handle: explainChange, Summary: "Check a schema, with warnings, counterexamples and a repair", Query: "version normalize", Body: "SchemaRequest", Answer: "Report"},
		{Method: get, Path: "/kanon/v1/subjects/{subject}/strict", Handle: getStrict, Summary: "Read whether a subject refuses hazards", Answer: "Strict"},
		{Method: put, Path: "/kanon/v1/subjects/{subject}/strict", Handle: putStrict, Summary: "Set whether a subject refuses hazards", Body: "Strict", Answer: "Strict"},
		{Method: get, Path: "/kanon/v1/revision", Handle: getRevision, Summary: "Read the digest of all subjects and settings", Answer: "Revision"},
		{Method: post, Path: "/kanon/v1/apply", Handle: applyChanges, Summary: "Make several changes, or none", Body: "ApplyRequest", Answer: "ApplyResponse"},
		{Method: post, Path: "/kanon/v1/dry-run", Handle: dryRun, Summary: "Tell what several changes would come to", Body: "DryRunRequest", Answer: "DryRunResponse"},
		{Method: post, Path: "/kanon/v1/subjects/{subject}/undelete", Handle: undeleteSubject, Summary: "Take back the soft delete of a subject", Answer: "[integer]"},
		{Method: post, Path: "/kanon/v1/subjects/{subject}/versions/{version}/undelete", Handle: undeleteVersion, Summary: "Take back the soft delete of a version", Answer: "integer"},
		{Method: get, Path: "/kanon/v1/least-levels", Handle: getLeastLevels, Summary: "List the least levels", Answer: "[LeastLevel]"},
		{Method: put, Path: "/kanon/v1/least-levels", Handle: putLeastLevel, Summary: "Set the least level of a pattern; NONE removes it", Body: "LeastLevel", Answer: "[LeastLevel]"},
		{Method: get, Path: "/kanon/v1/highest-ids", Handle: getHighestIDs, Summary: "Read the highest ID ever given in each context", Answer: "HighestIDs"},
		{Method: put, Path: "/kanon/v1/highest-ids", Handle: putHighestIDs, Summary: "Raise the highest IDs", Body: "HighestIDs", Answer: "HighestIDs"},
		{Method: get, Path: "/kanon/v1/backup", Handle: backup, Summary: "Read the whole registry, one record on each line", Answer: "Record", MediaType: jsonLines},
		{Method: post, Path: "/kanon/v1/restore", Handle: restore, Summary: "Append a part of a backup", Body: "RestoreRequest", Answer: "Revision"},
		{Method: get, Path: "/kanon/v1/openapi.json", Handle: describe, Summary: "Read this description", Answer: "object", MediaType: plainJSON},
	}
}
