shop:
  target: http
  outputs:
    http: &common
      type: clickhouse
      driver: http
      host: 127.0.0.1
      port: "{{ env_var('HTTP_PORT') | as_number }}"
      schema: shop
      cluster: test
      use_lw_deletes: true
      custom_settings: { insert_distributed_sync: 1 }
    native:
      <<: *common
      driver: native
      port: "{{ env_var('TCP_PORT') | as_number }}"
