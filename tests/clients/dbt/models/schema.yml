sources:
  - name: raw
    schema: default
    tables: [{ name: all_t }]
models:
  - name: spending
    description: What each has spent.
    columns:
      - name: total
        description: Of all orders.
  - name: latest
    columns:
      - name: id
        data_tests: [unique, not_null]
  - name: spread
    columns:
      - name: id
        data_tests:
          - relationships:
              arguments: { to: "ref('latest')", field: id }
