- id: shardjoin-check
  name: shardjoin check
  description: Find unsafe or slow joins between Distributed tables in ClickHouse SQL
  entry: shardjoin check
  language: python
  types: [sql]
  require_serial: true # each process would read the schema again
