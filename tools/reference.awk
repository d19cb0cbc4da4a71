# Usage: awk [-v symbols=1] -f tools/reference.awk HEADER...
#
# Writes the reference in Markdown, or with symbols=1 only the names marked WEIR_API. Fails if a
# public name has no comment just above it or beside it, and does not share that of the declaration
# on the line before. It relies on clang-format's layout: a
# declaration starts in the first column, and only its closing brace returns there.

function fail(message) {
    printf "%s:%d: %s\n", FILENAME, start, message >"/dev/stderr"
    failed = 1
}

# Escapes what Markdown would take for markup, outside `code`.
function escape(text,    parts, count, i, result) {
    count = split(text, parts, "`")
    for (i = 1; i <= count; i++) {
        if (i % 2) gsub(/[\\*<[]/, "\\\\&", parts[i])
        result = result (i > 1 ? "`" : "") parts[i]
    }
    return result
}

# Writes out a comment that stands alone.
function flush_comment() {
    if (comment != "") body = body "\n" comment
    comment = ""
}

# The name that a declaration introduces.
function name_of(code) {
    if (macro) {
        sub(/^#define /, "", code)
        sub(/[ (\n].*/, "", code)
        return code
    }
    if (code ~ /^typedef[^(]*\{/) sub(/.*\}/, "", code) # the name follows the members
    if (code ~ /^enum \{/) sub(/^enum \{[ \n]*/, "", code) # go by the first constant
    sub(/\(\*/, "", code)                               # a pointer to a function
    sub(/[ \n]*[]();,={}[].*/, "", code)
    sub(/.*[ *\n]/, "", code)
    return code
}

function declare(code,    name) {
    name = name_of(code)
    if (symbols && code ~ /^WEIR_API/) print name
    if (name ~ /_$/) return # not for direct use
    if (name !~ /^(weir|WEIR)_/) fail("the public name " name " lacks the prefix")

    if (comment == "" && code !~ /^[^\n]*\*\/\n$/ && start != last_documented + 1) {
        undocumented[name] = FILENAME ":" start
    } else {
        documented[name] = 1
        if (code ~ /^WEIR_API/) last_documented = FNR
        if (code ~ /^[^(]*inline /) sub(/ \{.*/, ";\n", code)
        sub(/^WEIR_API /, "", code)
        names = names (names == "" ? "" : ", ") "[" name "](#" anchor(name) ")"
        body = body "\n### " name "\n\n```c\n" code "```\n"
        flush_comment()
    }
}

# Markdown numbers the anchors of headings that differ only in case.
function anchor(name) {
    name = tolower(name)
    return anchors[name]++ ? name "-" (anchors[name] - 1) : name
}

function end_header() {
    if (header != "") contents = contents "| `<" header ">` | " names " |\n"
    names = ""
}

FILENAME ~ /\/(macros|overloads)\.h$/ { next } # these have nothing for direct use

FNR == 1 {
    last_documented = 0
    end_header()
    header = FILENAME
    sub(/^include\//, "", header)
    body = body "\n## " header "\n"
    start = 1
    if (!/^\/\*/) fail("the header does not open with a comment")
}

code == "" && (in_comment || /^\/\*/) {
    if (!in_comment) flush_comment()
    in_comment = !/\*\/$/
    sub(/ ?\*\/$/, "")
    sub(/^(\/\*| \*) ?/, "")
    comment = comment (/^    / ? $0 : escape($0)) "\n"
    next
}

code == "" && (/^$/ || /^WEIR_(BEGIN|END)$/ || /^#define WEIR_[A-Z_]+_H$/ || /^#/ && !/^#define/) {
    flush_comment()
    next
}

{
    if (code == "") {
        start = FNR
        macro = /^#define/
        depth = 0
    }
    code = code $0 "\n"
    gsub(/\/\*.*\*\//, "")
    depth += gsub(/\{/, "{") - gsub(/\}/, "}")
    if (macro ? !/\\$/ : depth == 0 && /[;}] *$/) {
        declare(code)
        code = ""
    }
}

END {
    end_header()
    for (name in undocumented) {
        if (name in documented) continue # a forward declaration, or the other arm of an #if
        printf "%s: %s is not documented\n", undocumented[name], name >"/dev/stderr"
        failed = 1
    }
    if (!symbols) printf "# Reference\n\n| Header | Names |\n|---|---|\n%s%s", contents, body
    exit failed
}
