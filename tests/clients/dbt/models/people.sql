select id, max(name) as name from {{ source('raw', 'all_t') }} group by id
