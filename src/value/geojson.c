/* Rewrites a GeoJSON geometry as well-known text, digit for digit. PostGIS reads GeoJSON only for `geometry`. */
#include "kinds.h"

#include "decode/json.h"
#include "util/take.h"

enum { MAX_NESTED_COLLECTIONS = 8 };

static const struct {
    const char *name;
    int depth; /* of the arrays around each position */
} KINDS[] = {{"Point", 0},           {"MultiPoint", 1}, {"LineString", 1},
             {"MultiLineString", 2}, {"Polygon", 2},    {"MultiPolygon", 3}};

/* VALUE_NULL if there is none. */
static Field member_of(const Field *object, const char *name, Arena *arena)
{
    Field found = {0};
    if (object->kind != VALUE_OBJECT)
        return found;
    JsonElements members = json_elements(object);
    for (Field member; json_next_member(&members, arena, &member);)
        if (span_is_like(member.name, name))
            found = member;
    return found;
}

static bool is_empty(const Field *array)
{
    JsonElements elements = json_elements(array);
    return !json_next_element(&elements, &(Field){0});
}

/* As PostGIS does for `geometry`, it drops any numbers after the third. */
static bool add_position(const Field *position, Buffer *out)
{
    size_t count = 0;
    JsonElements numbers = json_elements(position);
    for (Field number; count < 3 && json_next_element(&numbers, &number); count++) {
        if (number.kind != VALUE_NUMBER)
            return false;
        buffer_add_text(out, count ? " " : "");
        buffer_add(out, number.value);
    }
    return count >= 2;
}

/* NOLINTNEXTLINE(misc-no-recursion): `depth` is at most 3 */
static bool add_coordinates(const Field *array, int depth, Buffer *out)
{
    if (array->kind != VALUE_ARRAY)
        return false;
    if (!depth)
        return add_position(array, out);
    size_t count = 0;
    JsonElements elements = json_elements(array);
    for (Field element; json_next_element(&elements, &element); count++) {
        buffer_add_char(out, count ? ',' : '(');
        if (!add_coordinates(&element, depth - 1, out))
            return false;
    }
    buffer_add_text(out, count ? ")" : " EMPTY");
    return true;
}

static bool add_simple_geometry(Span type, const Field *coordinates, Buffer *out)
{
    for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
        if (!span_is_like(type, KINDS[i].name) || coordinates->kind != VALUE_ARRAY)
            continue;
        buffer_add_text(out, KINDS[i].name);
        if (KINDS[i].depth || is_empty(coordinates))
            return add_coordinates(coordinates, MAX(KINDS[i].depth, 1), out);
        buffer_add_char(out, '(');
        bool valid = add_position(coordinates, out);
        buffer_add_char(out, ')');
        return valid;
    }
    return false;
}

/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_NESTED_COLLECTIONS deep */
static bool add_geometry(const Field *geometry, int depth, Arena *arena, Buffer *out)
{
    Span type = member_of(geometry, "type", arena).value;
    bool collection = span_is_like(type, "GeometryCollection");
    Field content = member_of(geometry, collection ? "geometries" : "coordinates", arena);
    if (!collection)
        return add_simple_geometry(type, &content, out);
    if (content.kind != VALUE_ARRAY || depth == MAX_NESTED_COLLECTIONS)
        return false;
    buffer_add_text(out, "GeometryCollection");
    size_t count = 0;
    JsonElements elements = json_elements(&content);
    for (Field element; json_next_element(&elements, &element); count++) {
        buffer_add_char(out, count ? ',' : '(');
        if (!add_geometry(&element, depth + 1, arena, out))
            return false;
    }
    buffer_add_text(out, count ? ")" : " EMPTY");
    return true;
}

/* GeoJSON from before RFC 7946 may name its coordinate system, as EPSG:4269 or urn:ogc:def:crs:EPSG::4269. */
static bool add_srid(const Field *geometry, Arena *arena, Buffer *out)
{
    Field crs = member_of(geometry, "crs", arena), properties = member_of(&crs, "properties", arena);
    Span name = member_of(&properties, "name", arena).value, code = SPAN("");
    bool epsg = false;
    while (name.size) {
        code = span_cut(&name, ':');
        epsg |= span_is_like(code, "EPSG");
    }
    if (crs.kind == VALUE_NULL || span_is_like(code, "CRS84"))
        return true;
    Span digits = take_digits(&code);
    buffer_add_text(out, "SRID=");
    buffer_add(out, digits);
    buffer_add_char(out, ';');
    return epsg && digits.size && !code.size;
}

bool value_convert_geojson(Conversion *conversion, const Field *object, Span *cell)
{
    SCOPED(Buffer) out = {0};
    if (!add_srid(object, conversion->arena, &out) || !add_geometry(object, 0, conversion->arena, &out))
        return value_refuse(conversion, "22P02", object->value,
                            "is not a GeoJSON geometry; write one as {\"type\": \"Point\", \"coordinates\": [7, 51]}");
    *cell = arena_copy(conversion->arena, buffer_span(&out));
    return true;
}
