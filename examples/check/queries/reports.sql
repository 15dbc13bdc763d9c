USE shop;

-- refused: both tables are Distributed. They are sharded alike, so the fix can be local.
SELECT c.name, sum(o.amount)
FROM orders AS o
JOIN customers AS c ON o.customer = c.id
GROUP BY c.name;

-- may-lose-rows: an order and its product are seldom on one shard.
SELECT p.title, sum(o.amount)
FROM orders AS o
JOIN products_local AS p ON o.product = p.id
GROUP BY p.title;

-- repeats-rows: each shard lists the products that have no order on that shard.
SELECT p.title
FROM orders AS o
GLOBAL RIGHT ANTI JOIN products AS p ON o.product = p.id;

-- unmerged-rows: each shard counts its own orders of a product.
SELECT product, count()
FROM orders
GROUP BY product
SETTINGS distributed_group_by_no_merge = 1;

-- misplaces-rows: the new product lands on whichever shard takes the statement.
INSERT INTO products_local VALUES (1, 'tea');

-- reads-every-shard: right, but every shard asks every shard for the same rows.
SELECT count()
FROM orders
WHERE product IN (SELECT id FROM products WHERE title LIKE '%tea%')
SETTINGS distributed_product_mode = 'allow';

-- could-be-local: a customer lies on the shard of their orders.
SELECT name
FROM customers
WHERE id GLOBAL NOT IN (SELECT customer FROM orders);

-- assumes-copies: right only if every shard has all the countries.
SELECT n.name, count()
FROM customers AS c
JOIN countries AS n ON c.country = n.code
GROUP BY n.name;

-- The same, with the finding silenced.
SELECT count()
FROM customers
WHERE country IN (SELECT code FROM countries); -- shardjoin: ignore assumes-copies

-- unchecked: the schema does not say how that server's table is sharded.
SELECT count()
FROM orders AS o
JOIN remote('archive', shop.refunds) AS r ON o.customer = r.customer;
