/* Numbers as people write them: with a decimal comma, thousands separators or a currency symbol. */
#pragma once

#include "value/value.h"

/* Rewrites such a number in plain notation, and refuses an ambiguous one. Text that is no number stays as it is. */
bool separators_remove(Conversion *conversion, ValueKind kind, Span *cell);
