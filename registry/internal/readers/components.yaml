parameters:
  complete: {name: complete, in: query, schema: {type: boolean}, description: 'Refuse if the caller may not see every reader.'}

schemas:
  Reader:
    type: object
    description: A request needs only schema, and for other formats than Avro schemaType.
    required: [schema]
    properties:
      subject: &string {type: string}
      name: *string
      owner: *string
      declaredAt: {type: string, format: date-time}
      version: {type: integer, description: 'The version that has the same schema, or else the latest.'}
      schemaType: *string
      schema: *string
      uses: &uses
        type: array
        description: The schema's references. Each gives a name to one of the imports, by its index from 0.
        items: {type: object, properties: {name: *string, import: {type: integer}}}
      imports:
        type: array
        description: Each referenced schema, after all that it refers to.
        items: {type: object, properties: {schema: *string, uses: *uses}}
  ReaderChanges:
    type: object
    properties:
      put: {type: array, items: {$ref: '#/components/schemas/Reader'}}
      remove: {type: array, items: {type: object, properties: {subject: *string, name: *string}}}
