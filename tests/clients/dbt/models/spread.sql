{{ config(materialized='distributed_table', order_by='id', sharding_key='id') }}
select * from {{ ref('people') }}
