parameters:
  ofSubject: {name: ofSubject, in: query, schema: {type: string}, description: 'Only this subject.'}
  scanRecords: {name: scanRecords, in: query, schema: {type: integer, format: int64}, description: 'The number of records that all topics share.'}

schemas:
  Usage:
    type: object
    required: [versions, unused, topicsRead, notLookedAt]
    properties:
      versions:
        type: array
        items:
          type: object
          properties:
            subject: &string {type: string}
            version: &integer {type: integer}
            id: *integer
            deleted: {type: boolean}
            referrers: &versions {type: array, items: {$ref: '#/components/schemas/SubjectVersion'}}
            aliases: &strings {type: array, items: *string}
            readers: *strings
            topics:
              type: array
              items: {type: object, properties: {topic: *string, records: &long {type: integer, format: int64}, partition: *integer, offset: *long, unreadBy: *strings}}
            lastFetched: &access {type: object, properties: {by: *string, at: &time {type: string, format: date-time}}}
            lastRegistered: *access
      unused: *versions
      topicsRead: *integer
      since: *time
      notLookedAt:
        type: array
        items: {type: object, properties: {cause: {type: string, enum: [rights, budget, failure]}, topic: *string, text: *string}}
