-- name: DESCRIBE
select weir.describe($1, $2);
