/* What the abbreviations of time zones mean where no zone gives them a meaning. */
#include "zone.h"

#include "util/memory.h"
#include "util/take.h"

/* Those of North America are as RFC 5322 has them, although China also has a CST and the Philippines a PST. */
static const struct {
    int minutes;
    const char *names;
} FIXED[] = {
    {-10 * 60, "HST"},
    {-9 * 60, "AKST HDT"},
    {-8 * 60, "PST AKDT"},
    {-7 * 60, "MST PDT"},
    {-6 * 60, "CST MDT"},
    {-5 * 60, "EST CDT"},
    {-4 * 60, "EDT"},
    {-3 * 60 - 30, "NST"},
    {-3 * 60, "ADT"},
    {-2 * 60 - 30, "NDT"},
    {0, "WET"},
    {1 * 60, "CET MET MEZ BST WAT WEST"},
    {2 * 60, "CEST MEST MESZ EET SAST CAT"},
    {3 * 60, "EEST EAT IDT"},
    {5 * 60, "PKT"},
    {7 * 60, "WIB"},
    {8 * 60, "HKT AWST WITA"},
    {9 * 60, "JST KST WIT"},
    {9 * 60 + 30, "ACST"},
    {10 * 60, "AEST ChST"},
    {10 * 60 + 30, "ACDT"},
    {11 * 60, "AEDT"},
    {12 * 60, "NZST"},
    {13 * 60, "NZDT"},
};

/* Each is printed for regions with different offsets, or PostgreSQL gives it another offset than its region has. */
static const char AMBIGUOUS[] = "ACT ALMT AMST AMT AST CAST CCT EAST GST IST NFT SST WAST WGST WGT";

/* The others that PostgreSQL knows. */
static const char REGIONS[] =
    "ACSST ACWST AESST AFT ALMST ANAST ANAT ARST ART AWSST AZOST AZOT AZST AZT BDST BDT BNT BORT BOT BRA BRST BRT "
    "BTT CADT CETDST CHADT CHAST CHUT CKT CLST CLT COT CXT DAVT DDUT EASST EETDST EGST EGT FET FJST FJT FKST FKT "
    "FNST FNT GALT GAMT GEST GET GFT GILT GYT ICT IOT IRKST IRKT IRT JAYT KDT KGST KGT KOST KRAST KRAT LHDT LHST "
    "LIGT LINT LKT MAGST MAGT MART MAWT METDST MHT MMT MPT MSD MSK MUST MUT MVT MYT NOVST NOVT NPT NUT NZT OMSST "
    "OMST PET PETST PETT PGT PHT PKST PMDT PMST PONT PWT PYST PYT RET SADT SCT SGT TAHT TFT TJT TKT TMT TOT TRUT "
    "TVT ULAST ULAT UYST UYT UZST UZT VET VLAST VLAT VOLT VUT WADT WAKT WDT WETDST WFT XJT YAKST YAKT YAPT "
    "YEKST YEKT";

AbbreviationKind abbreviation_find(Span abbreviation, int *offset)
{
    for (size_t i = 0; i < COUNT_OF(FIXED); i++) {
        if (is_one_of(abbreviation, FIXED[i].names)) {
            *offset = FIXED[i].minutes * 60;
            return ABBREVIATION_FIXED;
        }
    }
    if (is_one_of(abbreviation, AMBIGUOUS))
        return ABBREVIATION_AMBIGUOUS;
    return is_one_of(abbreviation, REGIONS) ? ABBREVIATION_REGION : ABBREVIATION_UNKNOWN;
}
