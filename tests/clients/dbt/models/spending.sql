{{ config(materialized='table', order_by='id') }}
select p.id as id, p.name as name, sum(o.amount) as total
from {{ ref('people') }} as p
join {{ ref('orders') }} as o on o.person = p.id
group by id, name
