/* Values that hold others: arrays, ranges, composite values, hstore and GeoJSON. */
#include "cases.h"

static const Column TEXTS = COLUMN(TYPE_TEXT, .is_array = true), JSONBS = COLUMN(TYPE_JSON, .is_array = true);
static const Column INTEGERS = COLUMN(TYPE_INTEGER, .bytes = 4, .is_array = true);
static const Column BOXES = {.type = TYPE_OTHER, .type_name = "box[]", .is_array = true, .delimiter = ';'};
static const Column INTEGER = COLUMN(TYPE_INTEGER, .bytes = 4), DATE = COLUMN(TYPE_DATE);
static const Column INT4RANGE = COLUMN(TYPE_RANGE, .parts = &INTEGER), DATERANGE = COLUMN(TYPE_RANGE, .parts = &DATE);
static const Column INT4MULTIRANGE = COLUMN(TYPE_MULTIRANGE, .parts = &INTEGER);
static const Column FIELDS[] = {COLUMN(TYPE_TEXT, .name = {"a", 1}),
                                COLUMN(TYPE_INTEGER, .name = {"b", 1}, .bytes = 4, .is_array = true)};
static const Column PAIR = COLUMN(TYPE_COMPOSITE, .parts = FIELDS, .part_count = COUNT_OF(FIELDS));
static const Column HSTORE = COLUMN(TYPE_HSTORE), GEOGRAPHY = COLUMN(TYPE_GEOGRAPHY);

static const ValueCase ARRAYS[] = {
    {&INTEGERS, "[1, null, \"1e2\"]", "{\"1\",NULL,\"100\"}", AS_JSON},
    {&INTEGERS, "[[1], [2]]", "{{\"1\"},{\"2\"}}", AS_CSV},
    {&INTEGERS, "[[], []]", "{}", AS_JSON},
    {&INTEGERS, "[[1], [2, 3]]", "!22P02 different sizes", AS_JSON},
    {&INTEGERS, "[1, [2]]", "!22P02 different sizes", AS_JSON},
    {&INTEGERS, "[1, []]", "!22P02 different sizes", AS_JSON},
    {&INTEGERS, "[[], 1]", "!22P02 different sizes", AS_JSON},
    {&INTEGERS, "[[[[[[1]]]]]]", "{{{{{{\"1\"}}}}}}", AS_JSON},
    {&INTEGERS, "[[[[[[[1]]]]]]]", "!54000", AS_JSON},
    {&INTEGERS, "[1.5]", "!22P02 whole", AS_JSON},
    {&INTEGERS, "1", "!22P02 not an array", AS_JSON},
    {&INTEGERS, "{}", "!22P02 not an array", AS_JSON},
    {&INTEGERS, "", NULL, AS_CSV},
    {&TEXTS, "[\"NULL\", \"\", \"a\\\"\\\\,}\"]", "{\"NULL\",\"\",\"a\\\"\\\\,}\"}", AS_JSON},
    {&JSONBS, "[[1], \"a\"]", "{\"[1]\",\"\\\"a\\\"\"}", AS_JSON},
    /* PostgreSQL's notation */
    {&TEXTS, "{ a b , null,\"null\" ,\\ c\\ }", "{\"a b\",NULL,\"null\",\" c \"}"},
    {&TEXTS, "{ }", "{}"},
    {&INTEGERS, "[0:1]={1,2}", "[0:1]={\"1\",\"2\"}"},
    {&INTEGERS, "{ {1} , {2} }", "{{\"1\"},{\"2\"}}"},
    {&BOXES, "{(1,1),(0,0);(2,2),(0,0)}", "{\"(1,1),(0,0)\";\"(2,2),(0,0)\"}"},
    {&INTEGERS, "{\"1\"\"2\"}", "!22P02 not an array"},
    {&TEXTS, "{\"a\" \"b\"}", "!22P02 not an array"},
    {&TEXTS, "{5\"x7\"}", "!22P02 not an array"},
    {&TEXTS, "{\"a}", "!22P02 not an array"},
    {&TEXTS, "{a,}", "!22P02 not an array"},
    {&TEXTS, "{,a}", "!22P02 not an array"},
    {&TEXTS, "{a}}", "!22P02 not an array"},
    {&TEXTS, "{{a}", "!22P02 not an array"},
    {&TEXTS, "{{a},{b,c}}", "!22P02 different sizes"},
};

START_TEST(an_array_is_converted_element_by_element)
{
    check_value(&ARRAYS[_i]);
}
END_TEST

static const ValueCase RANGES[] = {
    {&INT4RANGE, "[1,5)", "[\"1\",\"5\")"},
    {&INT4RANGE, "[1, 5]", "[\"1\",\"5\"]", AS_JSON},
    {&INT4RANGE, "(,)", "(,)"},
    {&INT4RANGE, "EMPTY", "empty"},
    {&INT4RANGE, "[1,2.5)", "!22P02 whole"},
    {&INT4RANGE, "[1,2,3]", "!22P02 not a range"},
    {&INT4RANGE, "[1,5) x", "!22P02 not a range"},
    {&INT4RANGE, "[1,5", "!22P02 not a range"},
    {&DATERANGE, "[1/2/2026,)", "!22007 set date_order"},
    {&DATERANGE, "[1/2/2026,)", "[\"2026-02-01\",)", .options.date_order = DATE_ORDER_DMY},
    {&INT4MULTIRANGE, "{ [1,2) , empty }", "{[\"1\",\"2\"),empty}"},
    {&INT4MULTIRANGE, "{ }", "{}"},
    {&INT4MULTIRANGE, "{[1,2),}", "!22P02 not a multirange"},
};

START_TEST(a_bound_follows_the_rules_of_its_type)
{
    check_value(&RANGES[_i]);
}
END_TEST

static const ValueCase OBJECTS[] = {
    {&PAIR, "{\"B\": [1], \"a\": \"x,y\"}", "(\"x,y\",\"{\\\"1\\\"}\")", AS_JSON},
    {&PAIR, "{\"a\": \"\"}", "(\"\",)", AS_CSV},
    {&PAIR, "{\"c\": 1}", "!42703", AS_JSON},
    {&PAIR, "{\"c\": 1}", "(,)", AS_JSON, {.unknown_keys = UNKNOWN_IGNORE}},
    {&PAIR, "{\"b\": [\"x\"]}", "!22P02 field \"b\"", AS_JSON},
    {&PAIR, "(\"say \"\"hi\"\"\",)", "(\"say \\\"hi\\\"\",)"},
    {&PAIR, "( a ,)", "(\" a \",)"},
    {&PAIR, "(a)", "!22P02"},
    {&PAIR, "(a,,)", "!22P02"},
    {&PAIR, "[\"a\", 1]", "!22P02 an array", AS_JSON},
    {&HSTORE, "{\"a\\\"\": 1, \"b\": null}", "\"a\\\"\"=>\"1\",\"b\"=>NULL", AS_JSON},
    {&HSTORE, "{}", "", AS_JSON},
    {&HSTORE, "a=>1", "a=>1"},
    {&GEOGRAPHY, "{\"type\": \"Point\", \"coordinates\": [7.10, 51, 3, 4]}", "Point(7.10 51 3)", AS_JSON},
    {&GEOGRAPHY, "{\"type\": \"Point\", \"coordinates\": []}", "Point EMPTY", AS_JSON},
    {&GEOGRAPHY, "{\"type\": \"Point\", \"coordinates\": [7]}", "!22P02", AS_JSON},
    {&GEOGRAPHY, "{\"type\": \"Polygon\", \"coordinates\": [[[0,0],[1,0],[1,1],[0,0]]]}", "Polygon((0 0,1 0,1 1,0 0))",
     AS_CSV},
    {&GEOGRAPHY, "{\"type\": \"Polygon\", \"coordinates\": [[0, 0]]}", "!22P02", AS_JSON},
    {&GEOGRAPHY, "{\"type\": \"GeometryCollection\", \"geometries\": []}", "GeometryCollection EMPTY", AS_JSON},
    {&GEOGRAPHY, "{\"type\": \"Point\", \"coordinates\": [1, 2], \"crs\": {\"properties\": {\"name\": \"EPSG:4269\"}}}",
     "SRID=4269;Point(1 2)", AS_JSON},
    {&GEOGRAPHY, "{\"type\": \"Feature\"}", "!22P02", AS_JSON},
    {&GEOGRAPHY, "POINT(1 2)", "POINT(1 2)"},
};

START_TEST(an_object_fills_a_composite_an_hstore_or_a_geography)
{
    check_value(&OBJECTS[_i]);
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("nested");
    tcase_set_timeout(tests, 60);
    tcase_add_loop_test(tests, an_array_is_converted_element_by_element, 0, COUNT_OF(ARRAYS));
    tcase_add_loop_test(tests, a_bound_follows_the_rules_of_its_type, 0, COUNT_OF(RANGES));
    tcase_add_loop_test(tests, an_object_fills_a_composite_an_hstore_or_a_geography, 0, COUNT_OF(OBJECTS));
    return run_tests("nested", tests);
}
