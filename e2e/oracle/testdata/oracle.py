"""Run by gdb: print what gdb reads at the sites listed in $ORACLE_SITES.

Each hit is one line of JSON in $ORACLE_HITS. A value that gdb cannot read is null.
"""
import json
import os

import gdb

with open(os.environ["ORACLE_SITES"]) as f:
    job = json.load(f)
out = open(os.environ["ORACLE_HITS"], "w")

INTEGERS = (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_CHAR, gdb.TYPE_CODE_ENUM)


def text(pointer):
    try:
        return pointer.string("latin-1")
    except gdb.error:
        return None


def members(value):
    fields = {}
    for field in value.type.strip_typedefs().fields():
        inner = describe(lambda: value[field])
        if field.name and not field.is_base_class:
            fields[field.name] = inner
        elif inner:
            fields.update(inner["Fields"])
    return fields


def describe(get):
    try:
        value = get()
        t = value.type.strip_typedefs()
        if t.code in (gdb.TYPE_CODE_REF, gdb.TYPE_CODE_RVALUE_REF):
            return describe(value.referenced_value)
        if t.code in (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION):
            return {"Fields": members(value)}
        if t.code == gdb.TYPE_CODE_ARRAY:
            low, high = t.range()
            return {"Items": [describe(lambda: value[i]) for i in range(low, min(high + 1, 64))]}
        if t.code == gdb.TYPE_CODE_FLT:
            return {"Float": float(value)}
        if t.code == gdb.TYPE_CODE_BOOL:  # gcc computes only the lowest bit
            return {"Int": int(value) & 1, "Text": str(bool(int(value) & 1)).lower()}
        if t.code in INTEGERS:
            return {"Int": int(value), "Text": str(value)}
        if t.code == gdb.TYPE_CODE_PTR and "synthetic" not in value.format_string(symbols=False, max_elements=1):
            return {"Int": int(value), "Text": text(value) if t.target().sizeof == 1 else None}
    except (gdb.error, ValueError):
        pass
    return None


def read(symbol, frame):
    """At a function's first instruction gdb believes places that the prologue has yet to
    fill, and counts from clang's frame register before that is set. Neither is a value."""
    value = symbol.value(frame)
    if value.address is not None and symbol.needs_frame and frame.pc() == outermost(frame.pc()).start:
        if "clang" in symbol.symtab.producer or -4096 < int(value.address) - int(frame.read_register("sp")) < 0:
            raise ValueError
    return value


def outermost(pc):
    block = gdb.block_for_pc(pc)
    while not block.superblock.is_static:
        block = block.superblock
    return block


def variables(frame, site):
    """The variables of the site's function, which need not be the innermost."""
    found = {}
    if site["Line"] and site["Line"] != gdb.find_pc_line(frame.pc()).line:
        return {}  # several lines start here, and gdb has the values of the last
    block = gdb.block_for_pc(frame.pc())
    while block and not block.is_static:
        for symbol in block:
            if symbol.is_argument or symbol.is_variable or symbol.addr_class == gdb.SYMBOL_LOC_CONST:
                found.setdefault(symbol.name, symbol)
        if block.function:
            if site["Func"] in ("", block.function.name.removeprefix("__GI_")) or not site["Inlined"] and block.superblock.is_static:
                return {n: {"Param": s.is_argument, "Value": describe(lambda: read(s, frame))} for n, s in found.items()}
            found = {}
        block = block.superblock
    return {}


class Stop(gdb.Breakpoint):
    def __init__(self, address, sites):
        super().__init__("*%#x" % address, internal=True)
        self.sites = sites

    def stop(self):
        frame = gdb.newest_frame()
        for site in self.sites:
            if counts[site["Event"]] < job["Hits"]:
                counts[site["Event"]] += 1
                print(json.dumps({"Event": site["Event"], "Variables": variables(frame, site)}), file=out)
        return all(counts[site["Event"]] >= job["Hits"] for site in self.sites)


def load_bias():
    for line in gdb.execute("info proc mappings", to_string=True).splitlines():
        if line.endswith(job["Binary"]):
            return int(line.split()[0], 16) - job["Base"]
    raise gdb.GdbError(job["Binary"] + " is not mapped")


def finished(event):
    for stop in getattr(event, "breakpoints", []):
        spent.append(stop)


counts = {site["Event"]: 0 for site in job["Sites"]}
spent = []
gdb.execute("set breakpoint always-inserted on")
gdb.execute("starti")
if job["Library"]:
    gdb.execute("catch load libc")
    gdb.execute("continue")
    gdb.execute("delete")
bias, by_address = load_bias(), {}
for site in job["Sites"]:
    by_address.setdefault(site["Addr"] + bias, []).append(site)
for address, sites in by_address.items():
    Stop(address, sites)
gdb.events.stop.connect(finished)
while gdb.selected_inferior().pid:
    gdb.execute("continue", to_string=True)
    while spent:
        spent.pop().delete()
out.close()
