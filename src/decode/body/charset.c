/* Converts text to UTF-8 with iconv. */
#include "decode/charset.h"

#include "util/take.h"
#include "util/text.h"

#include <errno.h>
#include <iconv.h>
#include <stdint.h>

struct Charset {
    iconv_t converter;
    Excerpt name;
};

/* The labels that browsers (the WHATWG Encoding Standard) read otherwise than iconv, or that iconv does not know. */
static const struct {
    const char *iconv_name, *labels;
} ALIASES[] = {
    {"WINDOWS-1252", "ascii us-ascii ansi_x3.4-1968 latin1 l1 iso-8859-1 iso8859-1 iso88591 iso_8859-1 iso_8859-1:1987 "
                     "iso-ir-100 cp819 ibm819 csisolatin1 x-cp1252"},
    {"WINDOWS-1254",
     "latin5 l5 iso-8859-9 iso8859-9 iso88599 iso_8859-9 iso_8859-9:1989 iso-ir-148 csisolatin5 x-cp1254"},
    {"WINDOWS-874", "tis-620 iso-8859-11 iso8859-11 iso885911 dos-874"},
    {"CP932", "shift_jis shift-jis sjis x-sjis ms_kanji csshiftjis"},
    {"EUC-JP-MS", "euc-jp x-euc-jp cseucpkdfmtjapanese"},
    {"GB18030", "gbk x-gbk gb2312 gb_2312 gb_2312-80 csgb2312 chinese iso-ir-58 csiso58gb231280"},
    {"BIG5-HKSCS", "big5 cn-big5 csbig5 x-x-big5"},
    {"CP949",
     "euc-kr cseuckr korean ks_c_5601-1987 ks_c_5601-1989 ksc5601 ksc_5601 csksc56011987 iso-ir-149 windows-949"},
    {"ISO-8859-6", "iso-8859-6-e iso-8859-6-i csiso88596e csiso88596i"},
    {"ISO-8859-8", "iso-8859-8-e iso-8859-8-i csiso88598e csiso88598i logical visual"},
    {"KOI8-R", "koi koi8 koi8_r"},
    {"MACINTOSH", "x-mac-roman"},
    {"MAC-CYRILLIC", "x-mac-cyrillic x-mac-ukrainian"},
    {"WINDOWS-1250", "x-cp1250"},
    {"WINDOWS-1251", "x-cp1251"},
    {"WINDOWS-1253", "x-cp1253"},
    {"WINDOWS-1255", "x-cp1255"},
    {"WINDOWS-1256", "x-cp1256"},
    {"WINDOWS-1257", "x-cp1257"},
    {"WINDOWS-1258", "x-cp1258"},
    {"UTF-16", "unicode csunicode ucs-2 iso-10646-ucs-2 unicodefeff"},
    {"UTF-16BE", "unicodefffe"},
};

static const char *iconv_name(const char *label)
{
    for (size_t i = 0; i < COUNT_OF(ALIASES); i++)
        if (is_one_of(span_of(label), ALIASES[i].labels))
            return ALIASES[i].iconv_name;
    return label;
}

bool charset_is_utf8(Span name)
{
    return !name.size || is_one_of(name, "utf-8 utf8 unicode-1-1-utf-8 unicode11utf8 unicode20utf8 x-unicode20utf8");
}

Charset *charset_open(Span name, Error *err)
{
    Charset charset = {.name = text_excerpt(name)};
    /* A slash would pass options to iconv, such as one that drops what it cannot read. */
    if (strchr(charset.name.text, '/') ||
        (intptr_t)(charset.converter = iconv_open("UTF-8", iconv_name(charset.name.text))) == -1) {
        error_set(err, ERROR_MEDIA_TYPE,
                  "the charset \"%s\" is unknown; try a name such as utf-8, utf-16 or windows-1252", charset.name.text);
        return NULL;
    }
    return memcpy(NEW(Charset), &charset, sizeof charset);
}

void charset_close(Charset *charset)
{
    iconv_close(charset->converter);
    free(charset);
}

bool charset_convert(Charset *charset, Span *in, bool last, Buffer *out, Error *err)
{
    /*
     * The last call has no input. It flushes the character that some converters keep in case a combining mark follows.
     */
    for (bool finished = false; !finished;) {
        size_t room = in->size + 64;
        char *to = buffer_room(out, room);
        finished = !in->size;
        if (finished && !last)
            break;
        bool stopped =
            iconv(charset->converter, finished ? NULL : (char **)&in->data, &in->size, &to, &room) == SIZE_MAX;
        out->size = (size_t)(to - out->data);
        if (stopped && errno == EINVAL && !last)
            break;
        if (stopped && errno != E2BIG)
            return error_set(err, ERROR_UNREADABLE, "the text is not %s, the charset that was declared",
                             charset->name.text);
    }
    return true;
}
