<?php
// Answers a post once its message is in the Redis list.
declare(strict_types=1);

$body = file_get_contents('php://input');
if (!isset(json_decode($body, true)['uid'])) {
    http_response_code(422);
    exit;
}
$redis = new Redis();
$redis->pconnect('127.0.0.1', (int) $_SERVER['REDIS_PORT']);
http_response_code($redis->lPush('weibo_list', $body) ? 202 : 503);
header('Content-Type: application/json');
echo '{"rows":1}';
