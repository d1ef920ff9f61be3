#include "model/rules.h"

static const struct kbundle_rule rules[] = {
    [KB_RULE_STRUCTURE] =
        {"structure",
         "A container or package is truncated, overlaps itself, does not decode or is unknown.",
         "Get the file again, or rebuild it."},
    [KB_RULE_DIGEST] = {"digest", "Bytes differ from their stored hash.",
                        "Get the file again, or rebuild it."},
    [KB_RULE_LIMIT] = {"limit", "The file exceeds one of kbundle's limits.",
                       "If you trust the file, raise the limit that the message names."},
    [KB_RULE_LATER_VERSION] = {"later-version",
                               "A later kbundle wrote the file, and what it added is not checked.",
                               "Verify with that release."},
    [KB_RULE_PAYLOAD] = {"payload", "A payload is damaged, empty or not device code.",
                         "Compile it again, and check the step that produced it."},
    [KB_RULE_FORMAT_MISMATCH] = {"format-mismatch",
                                 "The label names another format than the payload has.",
                                 "Correct the label, or bundle the right file."},
    [KB_RULE_TARGET_MISMATCH] =
        {"target-mismatch", "The label names another architecture, processor or feature setting.",
         "Correct the label, or bundle the right file."},
    [KB_RULE_DUPLICATE_TARGET] =
        {"duplicate-target",
         "An offload bundle has a target twice, or both with and without a feature.",
         "Keep one of the two."},
    [KB_RULE_UNKNOWN_KIND] = {"unknown-kind",
                              "An offload bundle has an entry that its runtime may not find.",
                              "Write the bundle again with 'kbundle bundle', and compress it if it "
                              "has very many targets."},
    [KB_RULE_ENTRY_MISSING] = {"entry-missing",
                               "An entry is neither a kernel nor an export of the payload.",
                               "Take the entries from the same compilation as the payload."},
    [KB_RULE_NO_ENTRIES] = {"no-entries",
                            "A SYCL image has kernels but no entries, so the runtime finds none.",
                            "Give the image its entries."},
    [KB_RULE_KERNEL_DESCRIPTOR] =
        {"kernel-descriptor", "An AMDGPU kernel's descriptor and its metadata disagree.",
         "Compile it again; in hand-written assembly, make the two agree."},
    [KB_RULE_UNDEFINED_SYMBOL] = {"undefined-symbol",
                                  "Linked device code needs a symbol that is not there.",
                                  "Link the device code with the library that defines it."},
    [KB_RULE_STRIPPED] =
        {"stripped", "A code object has lost tables or notes that the runtime needs.",
         "Keep strip away from device code; 'kbundle prune --strip-debug' is safe."},
    [KB_RULE_UNLINKED] =
        {"unlinked", "A program or library has device code that was never device-linked.",
         "Link with the offloading compiler: --hip-link, --offload-link, -fsycl or nvcc."},
    [KB_RULE_REGISTRATION] =
        {"registration", "What the host hands to its runtime is not device code.",
         "Link again, or use 'kbundle prune'; objcopy cannot replace or remove device code."},
    [KB_RULE_PROPERTIES] = {"properties", "A SYCL property set contradicts its image.",
                            "Take the properties from the same compilation as the payload."},
    [KB_RULE_AMBIGUOUS_FORMAT] = {"ambiguous-format",
                                  "A SYCL kernel is there as SPIR-V and as bitcode.",
                                  "Leave the bitcode out."},
    [KB_RULE_BITCODE_SPEC_CONSTANTS] =
        {"bitcode-spec-constants",
         "SYCL bitcode has specialization constants, which the runtime ignores.",
         "Translate it to SPIR-V."},
    [KB_RULE_RECORD] = {"record", "A compilation record or coherence profile cannot be read.",
                        "Bundle the image again with a sound record."},
    [KB_RULE_COHERENCE] = {"coherence",
                           "The counters of a coherence profile contradict each other.",
                           "Measure again."},
    [KB_RULE_NO_DEVICE_CODE] = {"no-device-code",
                                "A named file, or all that was checked, has no image.",
                                "Check the path and the build, or pass --allow-empty."},
    [KB_RULE_MISSING_TARGET] = {"missing-target", "A required device has nothing to run.",
                                "Compile for that device too."},
    [KB_RULE_KERNEL_PARITY] = {"kernel-parity",
                               "A target lacks kernels that another target of the bundle has.",
                               "Compile every target from the same source and definitions."},
    [KB_RULE_FORBIDDEN_TARGET] =
        {"forbidden-target", "An image is for a forbidden target.",
         "Do not compile for it, or remove it with 'kbundle prune --drop'."},
    [KB_RULE_CODE_OBJECT_VERSION] = {"code-object-version",
                                     "An AMDGPU code object is of a later version than is allowed.",
                                     "Compile with -mcode-object-version."},
    [KB_RULE_CCOB_VERSION] =
        {"ccob-version", "A compressed offload bundle is of a later version than is allowed.",
         "Rewrite it with 'kbundle prune --compress --ccob-version 2', or with --decompress."},
    [KB_RULE_DEBUG_INFO] = {"debug-info", "A payload has debug information.",
                            "Compile without -g, or for AMDGPU use 'kbundle prune --strip-debug'."},
    [KB_RULE_SIZE_BUDGET] =
        {"size-budget", "A file or an image is larger than its budget.",
         "See where the bytes go with 'kbundle size', and shrink it with 'kbundle prune'."},
    [KB_RULE_REGISTER_BUDGET] = {"register-budget", "A kernel uses more registers than its budget.",
                                 "Simplify the kernel, or give it launch bounds."},
    [KB_RULE_SCRATCH_BUDGET] = {"scratch-budget",
                                "A kernel uses more scratch memory than its budget.",
                                "Avoid recursion, and private arrays with variable indexes."},
    [KB_RULE_SPILL_BUDGET] =
        {"spill-budget", "A kernel spills more registers than its budget.",
         "Keep fewer values live at once, or allow the kernel more registers."},
    [KB_RULE_OPTIMIZATION_LEVEL] =
        {"optimization-level", "An image is not known to be optimized as far as is required.",
         "Compile at that level, and record it with 'kbundle bundle --compilation'."},
    [KB_RULE_COMPILE_WARNINGS] =
        {"compile-warnings", "An image is not known to have compiled without warnings.",
         "Mend the warnings, and record the log with 'kbundle bundle --warnings'."},
    [KB_RULE_HIT_RATE] =
        {"hit-rate", "An image is not known to reach the required coherence hit rate.",
         "Keep data on the device that uses it, and record a profile with --coherence."},
    [KB_RULE_BASELINE] = {"baseline", "The images differ from a saved listing.",
                          "Get the file again; if the change is meant, save a new listing."},
    [KB_RULE_KERNEL_MISSING] = {"kernel-missing",
                                "The host registers or names a kernel that no image has.",
                                "Compile the host and the device code from the same source and "
                                "definitions, and device-link every object."},
    [KB_RULE_HOST] =
        {"host", "The program or library cannot be loaded.",
         "Get the file again, or link it again; check any tool that edits it after linking."},
    [KB_RULE_RUNTIME] = {"runtime",
                         "The runtime that the file is linked against cannot read its containers.",
                         "Build it without that compression, or link it against a later runtime."},
    [KB_RULE_UNLISTED_TARGET] = {"unlisted-target",
                                 "A kpack archive has code for a target that it does not list.",
                                 "Pack it again with that target ID among its gfx_arches."},
    [KB_RULE_SPIRV_VERSION] =
        {"spirv-version", "A SPIR-V module is of a later version than is allowed.",
         "Compile for an earlier one, as with --target-env or --spirv-max-version."},
};

const struct kbundle_rule *kbundle_rule(size_t index)
{
    return index < KB_COUNT(rules) ? &rules[index] : NULL;
}
