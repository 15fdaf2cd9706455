/* The URLs of [redis] sections. */
#include "rig.h"

#include "../../../src/store/redis/address.h"

/* Each gives "HOSTS|USER|PASSWORD|NAME|DATABASE|SENTINEL'S USER|SENTINEL'S PASSWORD". */
static const struct {
    const char *url, *parts;
    RedisMode mode;
    bool tls;
} GOOD[] = {
    {"redis://h", "h 6379,||||||"},
    {"rediss://h:1/", "h 1,||||||", .tls = true},
    {"redis://:p%40@h/15", "h 6379,||p@||15||"},
    {"REDISS://u:p%40,@[::1]:7/2", "::1 7,|u|p@,||2||", .tls = true},
    {"redis+sentinel://a,b:1/my%20main", "a 26379,b 1,|||my main|||", REDIS_SENTINEL},
    {"rediss+sentinel://:p@a:1, [::1]:2/m/3?sentinel_password=s%26=&sentinel_user=u",
     "a 1,::1 2,||p|m|3|u|s&=", REDIS_SENTINEL, true},
    {"redis+cluster://u:p@a,b:1,", "a 6379,b 1,|u|p||||", REDIS_CLUSTER},
    {"Rediss+Cluster://a/0", "a 6379,||||||", REDIS_CLUSTER, true},
};

static const struct {
    const char *url, *cause;
} BAD[] = {
    {"", "must look like redis://"},
    {"h:6379", "must look like redis://"},
    {"http://:hidden@h", "must look like redis://"},
    {"redisss://:hidden@h", "must look like redis://"},
    {"redis://:hidden@h/x", "must look like redis://"},
    {"redis://:hidden@h:port", "Port number"},
    {"redis://h?password=hidden", "must look like redis://"},
    {"redis+ring://a", "must look like redis://"},
    {"redis://:hidden@a,b", "several hosts"},
    {"redis://a?sentinel_password=hidden", "must look like redis://"},
    {"redis+sentinel://:hidden@a:1", "NAME is what the sentinels call"},
    {"redis+sentinel://a/m/x", "[/DATABASE]"},
    {"redis+sentinel://a/m?password=hidden", "sentinel_password="},
    {"redis+sentinel://a/m?sentinel_user=u", "sentinel_password="},
    {"redis+sentinel://a/m?sentinel_password=x#hidden", "%XX"},
    {"redis+sentinel://u:1/hidden@a/m", "must look like"},
    {"redis+sentinel://a,,b/m", "No host"},
    {"redis+sentinel:///m", "No host"},
    {"redis+cluster://a:1,b:99999", "Port number"},
    {"redis+cluster://:hidden@a/1", "no database number"},
};

START_TEST(a_url_is_split_into_its_parts)
{
    SCOPED(Address) address = {0};
    Error err = {0};
    ck_assert_msg(address_parse(&(RedisConfig){.url = GOOD[_i].url}, &address, &err), "%s", err.message);
    SCOPED(Buffer) parts = {0};
    VECTOR_EACH (host, &address.hosts)
        buffer_printf(&parts, "%s %d,", host->name, host->port);
    const char *texts[] = {address.login.user, address.login.password,      address.primary_name,
                           address.database,   address.sentinel_login.user, address.sentinel_login.password};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        buffer_printf(&parts, "|%s", texts[i] ? texts[i] : "");
    ck_assert_str_eq(buffer_text(&parts), GOOD[_i].parts);
    ck_assert(address.mode == GOOD[_i].mode && address.tls == GOOD[_i].tls);
}
END_TEST

START_TEST(a_bad_url_is_explained_and_not_quoted)
{
    SCOPED(Address) address = {0};
    Error err = {0};
    ck_assert(!address_parse(&(RedisConfig){.url = BAD[_i].url}, &address, &err));
    ck_assert_msg(err.kind == ERROR_USAGE && strstr(err.message, BAD[_i].cause) && !strstr(err.message, "hidden"), "%s",
                  err.message);
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("all");
    tcase_add_loop_test(tests, a_url_is_split_into_its_parts, 0, COUNT_OF(GOOD));
    tcase_add_loop_test(tests, a_bad_url_is_explained_and_not_quoted, 0, COUNT_OF(BAD));
    return run_tests("address", tests);
}
