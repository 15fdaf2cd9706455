<?php
// consume.php REDIS_PORT DATABASE_URL: pops messages and inserts them in batches.
declare(strict_types=1);

const INSERT = 'insert into weibo (uid, content, time) select uid, content, to_timestamp(time)
    from json_to_recordset($1) as message (uid bigint, content text, time bigint)';

$redis = new Redis();
$redis->connect('127.0.0.1', (int) $argv[1]);
$database = pg_connect($argv[2]);
pg_prepare($database, 'rows', INSERT);
while (true) {
    $messages = $redis->rawCommand('RPOP', 'weibo_list', 1000);
    if ($messages) {
        pg_execute($database, 'rows', ['[' . implode(',', $messages) . ']']);
    }
    if (!$messages || count($messages) < 1000) {
        usleep(10000);
    }
}
