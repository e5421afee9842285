parameters:
  subjectInPath: {name: subject, in: path, required: true, schema: {type: string}, description: 'A subject, percent-encoded; ":.eu:orders" lies in the context ".eu".'}
  versionInPath: {name: version, in: path, required: true, schema: {type: string}, description: 'A number from 1, "latest" or -1.'}
  idInPath: {name: id, in: path, required: true, schema: {type: integer}, description: 'A schema ID.'}
  guidInPath: {name: guid, in: path, required: true, schema: {type: string}, description: 'A schema GUID.'}
  contextInPath: {name: context, in: path, required: true, schema: {type: string}, description: 'A context such as ".eu".'}
  namespaceInPath: {name: namespace, in: path, required: true, schema: {type: string}, description: 'A Kafka cluster ID, or "-" for any.'}
  nameInPath: {name: name, in: path, required: true, schema: {type: string}, description: 'A topic.'}
  resourceIdInPath: {name: resourceId, in: path, required: true, schema: {type: string}, description: 'A resource ID.'}
  aliases: {name: aliases, in: query, schema: {type: boolean}, description: 'List the aliases of each subject.'}
  associationType: {name: associationType, in: query, schema: {type: array, items: {type: string}}, description: 'Only these of key and value.'}
  cascadeLifecycle: {name: cascadeLifecycle, in: query, schema: {type: boolean}, description: 'Also delete the subject of a strong association, for good.'}
  context: {name: context, in: query, schema: {type: string}, description: 'The context of subjects that name none.'}
  contextPrefix: {name: contextPrefix, in: query, schema: {type: string}, description: 'Only contexts that start so.'}
  defaultToGlobal: {name: defaultToGlobal, in: query, schema: {type: boolean}, description: 'Answer with what is in effect, wherever it is stored.'}
  deleted: {name: deleted, in: query, schema: {type: boolean}, description: 'Include what is soft-deleted.'}
  deletedAsNegative: {name: deletedAsNegative, in: query, schema: {type: boolean}, description: 'List soft-deleted versions as negative numbers.'}
  deletedOnly: {name: deletedOnly, in: query, schema: {type: boolean}, description: 'List only what is soft-deleted.'}
  dryRun: {name: dryRun, in: query, schema: {type: boolean}, description: 'Check the request, and write nothing.'}
  fetchMaxId: {name: fetchMaxId, in: query, schema: {type: boolean}, description: 'Add the highest ID of the context.'}
  findTags: {name: findTags, in: query, schema: {type: array, items: {type: string}}, description: 'Add the records and fields that have one of these tags; "*" is any.'}
  force: {name: force, in: query, schema: {type: boolean}, description: 'Skip the compatibility check, or the need for an empty scope.'}
  format: {name: format, in: query, schema: {type: string}, description: '"resolved" for Avro; "serialized" or "ignore_extensions" for Protobuf.'}
  includeSchemas: {name: includeSchemas, in: query, schema: {type: boolean}, description: 'Add the latest version of each subject.'}
  key: {name: key, in: query, schema: {type: array, items: {type: string}}, description: 'Metadata properties, paired with value by position.'}
  latestOnly: {name: latestOnly, in: query, schema: {type: boolean}, description: 'Only the highest version of each subject.'}
  lifecycle: {name: lifecycle, in: query, schema: {type: string}, description: 'Only associations with this lifecycle.'}
  normalize: {name: normalize, in: query, schema: {type: boolean}, description: 'Use the normalized text.'}
  permanent: {name: permanent, in: query, schema: {type: boolean}, description: 'Remove what is already soft-deleted.'}
  recursive: {name: recursive, in: query, schema: {type: boolean}, description: 'Also remove the modes of the subjects in the context.'}
  referenceFormat: {name: referenceFormat, in: query, schema: {type: string}, description: '"qualified" names the context of each reference.'}
  resourceType: {name: resourceType, in: query, schema: {type: string}, description: 'Only associations of this type of resource.'}
  ruleType: {name: ruleType, in: query, schema: {type: string}, description: 'Only versions with a rule of this type.'}
  subject: {name: subject, in: query, schema: {type: string}, description: 'A context, or a subject that may hold the ID.'}
  subjectPrefix: {name: subjectPrefix, in: query, schema: {type: string}, description: 'Only subjects that start so; ":*:" looks in all contexts.'}
  value: {name: value, in: query, schema: {type: array, items: {type: string}}, description: 'The values of the properties in key.'}
  verbose: {name: verbose, in: query, schema: {type: boolean}, description: 'Add messages.'}
  version: {name: version, in: query, schema: {type: string}, description: 'Check against this version alone.'}

schemas:
  Reference:
    type: object
    required: [name, subject, version]
    properties: {name: &string {type: string}, subject: *string, version: &integer {type: integer}}
  Metadata:
    type: object
    properties:
      sensitive: &strings {type: array, items: *string}
      tags: {type: object, additionalProperties: *strings}
      properties: &pairs {type: object, additionalProperties: *string}
  Rule:
    type: object
    properties:
      name: *string
      doc: *string
      kind: {type: string, enum: [TRANSFORM, CONDITION]}
      mode: {type: string, enum: [UPGRADE, DOWNGRADE, UPDOWN, WRITE, READ, WRITEREAD]}
      type: *string
      tags: *strings
      params: *pairs
      expr: *string
      onSuccess: *string
      onFailure: *string
      disabled: &boolean {type: boolean}
  RuleSet:
    type: object
    properties:
      migrationRules: &rules {type: array, items: {$ref: '#/components/schemas/Rule'}}
      domainRules: *rules
      encodingRules: *rules
      enableAt: *string
  EntityTags:
    type: object
    required: [schemaEntity, tags]
    properties:
      schemaEntity:
        type: object
        properties: {entityPath: *string, entityType: {type: string, enum: [sr_record, sr_field]}}
      tags: *strings
  SchemaRequest:
    type: object
    properties:
      <<: &definition
        schema: *string
        schemaType: &schemaType {type: string, enum: [AVRO, JSON, PROTOBUF]}
        references: &references {type: array, items: {$ref: '#/components/schemas/Reference'}}
        metadata: &metadata {$ref: '#/components/schemas/Metadata'}
        ruleSet: &ruleSet {$ref: '#/components/schemas/RuleSet'}
      id: *integer
      version: *integer
      schemaTagsToAdd: &entityTags {type: array, items: {$ref: '#/components/schemas/EntityTags'}}
      schemaTagsToRemove: *entityTags
      propagateSchemaTags: *boolean
  TagRequest:
    type: object
    properties:
      tagsToAdd: *entityTags
      tagsToRemove: *entityTags
      newVersion: *integer
      metadata: *metadata
      ruleSet: *ruleSet
      rulesToMerge: *ruleSet
      rulesToRemove: *strings
  Schema:
    type: object
    required: [schema]
    properties:
      <<: &stored
        <<: *definition
        subject: *string
        version: *integer
        guid: *string
        ts: &long {type: integer, format: int64}
        deleted: *boolean
        schemaTags: *entityTags
      maxId: *integer
  Version:
    type: object
    required: [id]
    properties: {<<: *stored, id: *integer, aliases: *strings}
  SubjectVersion:
    type: object
    properties: {subject: *string, version: *integer}
  ContextID:
    type: object
    properties: {context: *string, id: *integer}
  Compatibility:
    type: object
    required: [is_compatible]
    properties: {is_compatible: *boolean, messages: *strings}
  Config:
    type: object
    description: PUT and its answer call the level compatibility; GET and DELETE call it compatibilityLevel.
    properties:
      compatibility: &level {type: string, enum: [NONE, BACKWARD, BACKWARD_TRANSITIVE, FORWARD, FORWARD_TRANSITIVE, FULL, FULL_TRANSITIVE]}
      compatibilityLevel: *level
      compatibilityPolicy: &policy {type: string, enum: [STRICT, LENIENT]}
      compatibilityGroup: *string
      alias: *string
      aliasForDeks: *string
      normalize: *boolean
      validateFields: *boolean
      validateNewSchemas: *boolean
      validateRules: *boolean
      defaultMetadata: *metadata
      overrideMetadata: *metadata
      defaultRuleSet: *ruleSet
      overrideRuleSet: *ruleSet
  Mode:
    type: object
    properties:
      mode: {type: string, enum: [READWRITE, READONLY, READONLY_OVERRIDE, IMPORT, FORWARD]}
  Association:
    type: object
    properties:
      <<:
        - &resource {resourceName: *string, resourceNamespace: *string, resourceId: *string, resourceType: *string}
        - &binding
          subject: *string
          associationType: {type: string, enum: [key, value]}
          lifecycle: &lifecycle {type: string, enum: [WEAK, STRONG]}
          frozen: *boolean
      guid: *string
      createTs: *long
      updateTs: *long
  ResourceRequest:
    type: object
    properties:
      <<: *resource
      associations:
        type: array
        items:
          type: object
          description: Only a batch reads opType and cascadeLifecycle.
          properties:
            <<: *binding
            schema: {$ref: '#/components/schemas/SchemaRequest'}
            normalize: *boolean
            opType: {type: string, enum: [CREATE, UPSERT, DELETE]}
            cascadeLifecycle: *boolean
  Resource:
    type: object
    properties:
      <<: *resource
      associations:
        type: array
        items:
          type: object
          properties: {<<: *binding, schema: {$ref: '#/components/schemas/Version'}}
  ResourceRequests:
    type: object
    properties:
      requests: {type: array, items: {$ref: '#/components/schemas/ResourceRequest'}}
  ResourceQueries:
    type: object
    properties:
      requests:
        type: array
        items:
          type: object
          properties: {<<: *resource, associationTypes: *strings, lifecycle: *lifecycle}
  ResourceResults:
    type: object
    properties:
      results:
        type: array
        items:
          type: object
          properties: {result: {$ref: '#/components/schemas/Resource'}, error: {$ref: '#/components/schemas/Error'}}
  Health:
    type: object
    required: [status]
    properties:
      status: {type: string, enum: [live, ready, stale, draining]}
      leading: *boolean
      leader: *string
      stale: *boolean
      lag: *long
      problem: *string
  Report:
    type: object
    required: [compatible, findings]
    properties:
      compatible: *boolean
      repaired: *string
      findings:
        type: array
        items:
          type: object
          properties:
            rule: *string
            severity: {type: string, enum: [error, warning]}
            direction: {type: string, enum: [backward, forward]}
            version: *integer
            reader: *string
            path: *string
            line: *integer
            column: *integer
            message: *string
            fix: *string
            noExample: *string
            example:
              type: object
              properties: {json: *string, hex: *string, message: *string, outcome: *string}
  Strict:
    type: object
    required: [strict]
    properties: {strict: *boolean}
  Revision:
    type: object
    properties: {revision: *long}
  Change:
    type: object
    properties: {<<: *definition, subject: *string, level: *level, normalize: *boolean, strict: *boolean, config: {$ref: '#/components/schemas/Config'}}
  ApplyRequest:
    type: object
    properties:
      basis: *pairs
      revision: *long
      changes: &changes {type: array, items: {$ref: '#/components/schemas/Change'}}
  DryRunRequest:
    type: object
    properties:
      given: *changes
      changes: *changes
      unregistered: *changes
      assume:
        type: object
        properties: {level: *level, policy: *policy, strict: *boolean, asNew: *boolean}
  DryRunResponse:
    type: object
    required: [outcomes, basis]
    properties:
      basis: *pairs
      refusal: &error {$ref: '#/components/schemas/Error'}
      outcomes:
        type: array
        items:
          type: object
          properties:
            subject: *string
            version: *integer
            held: *boolean
            metadata: *metadata
            ruleSet: *ruleSet
            report: {$ref: '#/components/schemas/Report'}
            level: *level
            compared: {type: array, items: *integer}
            refusals: {type: array, items: *error}
  LeastLevel:
    type: object
    required: [subjects, level]
    properties: {subjects: *string, level: *level, policy: *policy}
  ApplyResponse:
    type: object
    properties:
      results:
        type: array
        items:
          type: object
          properties: {subject: *string, version: *integer, id: *integer}
  HighestIDs: {type: object, additionalProperties: *integer}
  Record:
    type: object
    properties:
      key: &nullable {type: string, nullable: true}
      value: *nullable
  RestoreRequest:
    type: object
    properties:
      revision: *long
      records: {type: array, items: {$ref: '#/components/schemas/Record'}}
