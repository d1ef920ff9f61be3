#include "portable/amd_processors.h"

enum {
    KB_GFX9_GENERIC = 0x51,
    KB_GFX9_4_GENERIC = 0x5f,
    KB_GFX10_1_GENERIC = 0x52,
    KB_GFX10_3_GENERIC = 0x53,
    KB_GFX11_GENERIC = 0x54,
    KB_GFX11_7_GENERIC = 0x62,
    KB_GFX12_GENERIC = 0x59,
    KB_GFX12_5_GENERIC = 0x5b,
    KB_GFX13_GENERIC = 0x63,
};

static const struct kb_amd_processor kb_amd_processors[] = {
    {"gfx600", 0x20, false, false, 0},
    {"gfx601", 0x21, false, false, 0},
    {"gfx602", 0x3a, false, false, 0},
    {"gfx700", 0x22, false, false, 0},
    {"gfx701", 0x23, false, false, 0},
    {"gfx702", 0x24, false, false, 0},
    {"gfx703", 0x25, false, false, 0},
    {"gfx704", 0x26, false, false, 0},
    {"gfx705", 0x3b, false, false, 0},
    {"gfx801", 0x28, true, false, 0},
    {"gfx802", 0x29, false, false, 0},
    {"gfx803", 0x2a, false, false, 0},
    {"gfx805", 0x3c, false, false, 0},
    {"gfx810", 0x2b, true, false, 0},
    {"gfx900", 0x2c, true, false, KB_GFX9_GENERIC},
    {"gfx902", 0x2d, true, false, KB_GFX9_GENERIC},
    {"gfx904", 0x2e, true, false, KB_GFX9_GENERIC},
    {"gfx906", 0x2f, true, true, KB_GFX9_GENERIC},
    {"gfx908", 0x30, true, true, 0},
    {"gfx909", 0x31, true, false, KB_GFX9_GENERIC},
    {"gfx90a", 0x3f, true, true, 0},
    {"gfx90c", 0x32, true, false, KB_GFX9_GENERIC},
    {"gfx940", 0x40, true, true, 0},
    {"gfx941", 0x4b, true, true, 0},
    {"gfx942", 0x4c, true, true, KB_GFX9_4_GENERIC},
    {"gfx950", 0x4f, true, true, KB_GFX9_4_GENERIC},
    {"gfx1010", 0x33, true, false, KB_GFX10_1_GENERIC},
    {"gfx1011", 0x34, true, false, KB_GFX10_1_GENERIC},
    {"gfx1012", 0x35, true, false, KB_GFX10_1_GENERIC},
    {"gfx1013", 0x42, true, false, KB_GFX10_1_GENERIC},
    {"gfx1030", 0x36, false, false, KB_GFX10_3_GENERIC},
    {"gfx1031", 0x37, false, false, KB_GFX10_3_GENERIC},
    {"gfx1032", 0x38, false, false, KB_GFX10_3_GENERIC},
    {"gfx1033", 0x39, false, false, KB_GFX10_3_GENERIC},
    {"gfx1034", 0x3e, false, false, KB_GFX10_3_GENERIC},
    {"gfx1035", 0x3d, false, false, KB_GFX10_3_GENERIC},
    {"gfx1036", 0x45, false, false, KB_GFX10_3_GENERIC},
    {"gfx1100", 0x41, false, false, KB_GFX11_GENERIC},
    {"gfx1101", 0x46, false, false, KB_GFX11_GENERIC},
    {"gfx1102", 0x47, false, false, KB_GFX11_GENERIC},
    {"gfx1103", 0x44, false, false, KB_GFX11_GENERIC},
    {"gfx1150", 0x43, false, false, KB_GFX11_GENERIC},
    {"gfx1151", 0x4a, false, false, KB_GFX11_GENERIC},
    {"gfx1152", 0x55, false, false, KB_GFX11_GENERIC},
    {"gfx1153", 0x58, false, false, KB_GFX11_GENERIC},
    {"gfx1154", 0x57, false, false, KB_GFX11_GENERIC},
    {"gfx1170", 0x5d, false, false, KB_GFX11_7_GENERIC},
    {"gfx1171", 0x5e, false, false, KB_GFX11_7_GENERIC},
    {"gfx1172", 0x5c, false, false, KB_GFX11_7_GENERIC},
    {"gfx1200", 0x48, false, false, KB_GFX12_GENERIC},
    {"gfx1201", 0x4e, false, false, KB_GFX12_GENERIC},
    {"gfx1250", 0x49, false, true, KB_GFX12_5_GENERIC},
    {"gfx1251", 0x5a, false, true, KB_GFX12_5_GENERIC},
    {"gfx1310", 0x50, false, false, KB_GFX13_GENERIC},
    {"gfx9-generic", KB_GFX9_GENERIC, true, false, 0},
    {"gfx9-4-generic", KB_GFX9_4_GENERIC, true, true, 0},
    {"gfx10-1-generic", KB_GFX10_1_GENERIC, true, false, 0},
    {"gfx10-3-generic", KB_GFX10_3_GENERIC, false, false, 0},
    {"gfx11-generic", KB_GFX11_GENERIC, false, false, 0},
    {"gfx11-7-generic", KB_GFX11_7_GENERIC, false, false, 0},
    {"gfx12-generic", KB_GFX12_GENERIC, false, false, 0},
    {"gfx12-5-generic", KB_GFX12_5_GENERIC, false, false, 0},
    {"gfx13-generic", KB_GFX13_GENERIC, false, false, 0},
};

static const char kb_amd_aliases[][2][10] = {
    {"tahiti", "gfx600"},    {"pitcairn", "gfx601"}, {"verde", "gfx601"},
    {"hainan", "gfx602"},    {"oland", "gfx602"},    {"kaveri", "gfx700"},
    {"hawaii", "gfx701"},    {"kabini", "gfx703"},   {"mullins", "gfx703"},
    {"bonaire", "gfx704"},   {"carrizo", "gfx801"},  {"iceland", "gfx802"},
    {"tonga", "gfx802"},     {"fiji", "gfx803"},     {"polaris10", "gfx803"},
    {"polaris11", "gfx803"}, {"tongapro", "gfx805"}, {"stoney", "gfx810"},
};

const struct kb_amd_processor *kb_amd_processor_named(const char *name)
{
    for (size_t i = 0; i < KB_COUNT(kb_amd_aliases) && !kb_after(name, "gfx"); i++) {
        if (kb_equal(name, kb_amd_aliases[i][0]))
            name = kb_amd_aliases[i][1];
    }
    for (size_t i = 0; i < KB_COUNT(kb_amd_processors); i++) {
        if (kb_equal(name, kb_amd_processors[i].name))
            return &kb_amd_processors[i];
    }
    return NULL;
}

const struct kb_amd_processor *kb_amd_processor_numbered(unsigned number)
{
    for (size_t i = 0; i < KB_COUNT(kb_amd_processors); i++) {
        if (number == kb_amd_processors[i].number)
            return &kb_amd_processors[i];
    }
    return NULL;
}
