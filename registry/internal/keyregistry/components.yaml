parameters:
  kekInPath: {name: kek, in: path, required: true, schema: {type: string}, description: 'The name of a key-encryption key.'}
  algorithm: {name: algorithm, in: query, schema: &algorithm {type: string, enum: [AES256_GCM, AES128_GCM, AES256_SIV]}, description: 'The algorithm of the data key; AES256_GCM by default.'}
  rewrap: {name: rewrap, in: query, schema: {type: boolean}, description: 'Replace the wrapped form of a data key that exists.'}
  testSharing: {name: testSharing, in: query, schema: {type: boolean}, description: 'First try the KMS of a KEK that is shared.'}

schemas:
  KEK:
    type: object
    required: [name, kmsType, kmsKeyId]
    properties:
      name: &string {type: string}
      kmsType: *string
      kmsKeyId: *string
      kmsProps: {type: object, additionalProperties: *string, description: 'Settings for the KMS. Only admins are shown those that could be credentials.'}
      doc: *string
      shared: {type: boolean, description: 'The registry calls the KMS, so that clients need not.'}
      ts: &time {type: integer, format: int64, description: 'Milliseconds since 1970.'}
      deleted: &boolean {type: boolean}
  KEKUpdate:
    type: object
    description: 'A field that is absent is kept, and one that is null is cleared.'
    properties:
      kmsProps: {type: object, additionalProperties: *string, nullable: true}
      doc: {type: string, nullable: true}
      shared: {type: boolean, nullable: true}
  NewDEK:
    type: object
    properties:
      subject: *string
      version: &integer {type: integer}
      algorithm: *algorithm
      encryptedKeyMaterial: {type: string, description: 'The wrapped key in base64. Leave it out under a shared KEK.'}
      deleted: *boolean
  DEK:
    type: object
    required: [kekName, subject, version, algorithm, encryptedKeyMaterial]
    properties:
      kekName: *string
      subject: *string
      version: *integer
      algorithm: *algorithm
      encryptedKeyMaterial: *string
      keyMaterial: {type: string, description: 'The plain key in base64, under a shared KEK and for a caller who may decrypt.'}
      ts: *time
      deleted: *boolean
  Keys:
    type: object
    properties:
      keks: {type: array, items: {$ref: '#/components/schemas/KEK'}}
      deks: {type: array, items: {$ref: '#/components/schemas/DEK'}}
  KeyRecord:
    type: object
    required: [key, value]
    properties:
      key: {type: string, format: byte}
      value: {type: string, format: byte, nullable: true}
      ts: *time
