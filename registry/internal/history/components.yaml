parameters:
  after: {name: after, in: query, schema: {type: integer, format: int64}, description: 'Start after this event, or with 0 at the oldest. A Last-Event-ID header wins over it.'}
  before: {name: before, in: query, schema: {type: integer, format: int64}, description: 'Only events with a lower ID.'}

schemas:
  Event:
    type: object
    required: [id, time, type]
    properties:
      id: &long {type: integer, format: int64}
      time: &time {type: string, format: date-time}
      type: &string {type: string}
      subject: *string
      version: {type: integer}
      schemaId: {type: integer}
      before: {type: object}
      after: {type: object}
      principal: *string
      requestId: *string
  History:
    type: object
    required: [events, more]
    properties:
      events: {type: array, items: {$ref: '#/components/schemas/Event'}}
      more: {type: boolean}
      since: *time
  Feed:
    type: object
    description: As text/event-stream, each item of events is the data of one message.
    required: [events, next]
    properties:
      next: *long
      events:
        type: array
        items:
          type: object
          properties: {specversion: *string, id: *string, source: *string, type: *string, subject: *string, time: *time, datacontenttype: *string, data: {$ref: '#/components/schemas/Event'}}
