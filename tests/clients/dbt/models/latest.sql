{{ config(materialized='incremental', incremental_strategy='delete+insert', unique_key='id', order_by='id') }}
select * from {{ ref('people') }}
{% if is_incremental() %} where id >= (select max(id) from {{ this }}) {% endif %}
