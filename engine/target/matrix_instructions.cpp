#include "engine/target/matrix_instructions.h"

#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "engine/target/host_test.h"

namespace runnel {

// A process may use AMX only once it has asked Linux, by arch_prctl(ARCH_REQ_XCOMP_PERM, XFEATURE_XTILEDATA).
// The test does that too.
const std::vector<CpuExtension>& cpu_extensions() {
  static const std::vector<CpuExtension> table{
      {"avx_vnni", "+avxvnni", RUNNEL_ON_X86(__builtin_cpu_supports("avxvnni"))},
      {"avx512_vnni", "+avx512vnni", RUNNEL_ON_X86(__builtin_cpu_supports("avx512vnni"))},
      {"avx512_bf16", "+avx512bf16", RUNNEL_ON_X86(__builtin_cpu_supports("avx512bf16"))},
      {"amx", "+amx-tile,+amx-int8,+amx-bf16",
       RUNNEL_ON_X86(__builtin_cpu_supports("amx-int8") && __builtin_cpu_supports("amx-bf16") &&
                     syscall(SYS_arch_prctl, 0x1023, 18) == 0)},
      {"dotprod", "+dotprod", RUNNEL_ON_ARM(getauxval(AT_HWCAP) >> 20 & 1)},
      {"i8mm", "+i8mm", RUNNEL_ON_ARM(getauxval(AT_HWCAP2) >> 13 & 1)},
      {"bf16", "+bf16", RUNNEL_ON_ARM(getauxval(AT_HWCAP2) >> 14 & 1)}};
  return table;
}

// vpmaddubsw stops at the ends of 16 bits, so it takes whole bytes on one side only if the other has few
// bits. Otherwise plain x86 widens both operands, for vpmaddwd. Its cost includes the additions.
const std::vector<MatrixInstruction>& matrix_instructions() {
  using enum DataType;
  using enum Fragment;
  // clang-format off
  static std::vector<MatrixInstruction> table{
    // name        isa       extension      x         w         sum   rows steps group fragment  cost
    {"vpdpbusd",   "avx512", "avx512_vnni", Uint8,    Int8,     Int32,    1,  1, 4, Lanes,      1,    "x86.avx512.vpdpbusd.512"},
    {"vpdpbusd",   "avx512", "avx512_vnni", Int8,     Uint8,    Int32,    1,  1, 4, Lanes,      1,    "x86.avx512.vpdpbusd.512"},
    {"vpdpwssd",   "avx512", "avx512_vnni", Int16,    Int16,    Int32,    1,  1, 2, Lanes,      1,    "x86.avx512.vpdpwssd.512"},
    {"vpmaddubsw", "avx512", "",            Int8,     Uint8,    Int32,    1,  1, 4, ShortLanes, 2,    "x86.avx512.pmaddubs.w.512"},
    {"vpmaddubsw", "avx512", "",            Uint8,    Normed8,  Int32,    1,  1, 4, ShortLanes, 2,    "x86.avx512.pmaddubs.w.512"},
    {"vpmaddubsw", "avx512", "",            Uint8,    Int7,     Int32,    1,  1, 4, Lanes,      3,    "x86.avx512.pmaddubs.w.512"},
    {"vpmaddwd",   "avx512", "",            Int16,    Int16,    Int32,    1,  1, 2, Lanes,      2,    "x86.avx512.pmaddw.d.512"},
    {"vdpbf16ps",  "avx512", "avx512_bf16", Bfloat16, Bfloat16, Float32,  1,  1, 2, Lanes,      1,    "x86.avx512bf16.dpbf16ps.512"},
    {"tdpbusd",    "avx512", "amx",         Uint8,    Int8,     Int32,   16, 16, 4, Tiles,      32,   "x86.tdpbusd"},
    {"tdpbssd",    "avx512", "amx",         Int8,     Int8,     Int32,   16, 16, 4, Tiles,      32,   "x86.tdpbssd"},
    {"tdpbsud",    "avx512", "amx",         Int8,     Uint8,    Int32,   16, 16, 4, Tiles,      32,   "x86.tdpbsud"},
    {"tdpbf16ps",  "avx512", "amx",         Bfloat16, Bfloat16, Float32, 16, 16, 2, Tiles,      32,   "x86.tdpbf16ps"},
    {"vpdpbusd",   "avx2",   "avx_vnni",    Uint8,    Int8,     Int32,    1,  1, 4, Lanes,      1,    "x86.avx512.vpdpbusd.256"},
    {"vpdpbusd",   "avx2",   "avx_vnni",    Int8,     Uint8,    Int32,    1,  1, 4, Lanes,      1,    "x86.avx512.vpdpbusd.256"},
    {"vpdpwssd",   "avx2",   "avx_vnni",    Int16,    Int16,    Int32,    1,  1, 2, Lanes,      1,    "x86.avx512.vpdpwssd.256"},
    {"vpmaddubsw", "avx2",   "",            Int8,     Uint8,    Int32,    1,  1, 4, ShortLanes, 1.33, "x86.avx2.pmadd.ub.sw"},
    {"vpmaddubsw", "avx2",   "",            Uint8,    Normed8,  Int32,    1,  1, 4, ShortLanes, 1.33, "x86.avx2.pmadd.ub.sw"},
    {"vpmaddubsw", "avx2",   "",            Uint8,    Int7,     Int32,    1,  1, 4, Lanes,      2,    "x86.avx2.pmadd.ub.sw"},
    {"vpmaddwd",   "avx2",   "",            Int16,    Int16,    Int32,    1,  1, 2, Lanes,      1.33, "x86.avx2.pmadd.wd"},
    {"pmaddwd",    "sse2",   "",            Int16,    Int16,    Int32,    1,  1, 2, Lanes,      1.33, "x86.sse2.pmadd.wd"},
    {"smmla",      "neon",   "i8mm",        Int8,     Int8,     Int32,    2,  1, 8, Squares,    2,    "aarch64.neon.smmla"},
    {"usmmla",     "neon",   "i8mm",        Uint8,    Int8,     Int32,    2,  1, 8, Squares,    2,    "aarch64.neon.usmmla"},
    {"sdot",       "neon",   "dotprod",     Int8,     Int8,     Int32,    1,  1, 4, Lanes,      1,    "aarch64.neon.sdot"},
    {"usdot",      "neon",   "i8mm",        Uint8,    Int8,     Int32,    1,  1, 4, Lanes,      1,    "aarch64.neon.usdot"},
    {"bfmmla",     "neon",   "bf16",        Bfloat16, Bfloat16, Float32,  2,  1, 4, Squares,    2,    "aarch64.neon.bfmmla"},
    {"bfdot",      "neon",   "bf16",        Bfloat16, Bfloat16, Float32,  1,  1, 2, Lanes,      1,    "aarch64.neon.bfdot"},
      {"mma.f16",    "sm_80",  "",            Float16,  Float16,  Float32, 16,  2, 8, Warp,       1,    "m16n8k16.row.col.f32.f16.f16.f32"},
      {"mma.bf16",   "sm_80",  "",            Bfloat16, Bfloat16, Float32, 16,  2, 8, Warp,       1,    "m16n8k16.row.col.f32.bf16.bf16.f32"},
      {"mma.tf32",   "sm_80",  "",            Tf32,     Tf32,     Float32, 16,  2, 4, Warp,       1,    "m16n8k8.row.col.f32.tf32.tf32.f32"},
      {"mma.s8.s8",  "sm_80",  "",            Int8,     Int8,     Int32,   16,  2, 16, Warp,      1,    "m16n8k32.row.col.s32.s8.s8.s32"},
      {"mma.u8.s8",  "sm_80",  "",            Uint8,    Int8,     Int32,   16,  2, 16, Warp,      1,    "m16n8k32.row.col.s32.u8.s8.s32"},
      {"mma.s8.u8",  "sm_80",  "",            Int8,     Uint8,    Int32,   16,  2, 16, Warp,      1,    "m16n8k32.row.col.s32.s8.u8.s32"},
      {"mma.u8.u8",  "sm_80",  "",            Uint8,    Uint8,    Int32,   16,  2, 16, Warp,      1,    "m16n8k32.row.col.s32.u8.u8.s32"}};
  // clang-format on
  return table;
}

double MatrixInstruction::rate(const Target& target) const {
  constexpr double kFloat16Group = 8;
  // With adders of its own, plain x86 pays only for the multiplications, of which weights of 7 bits take two.
  if (target.cpu.has_adders && extension.empty()) return w == DataType::Int7 ? group / 2.0 : group;
  if (fragment != Fragment::Warp) return rows * steps * group / cost;
  return group / kFloat16Group / cost * target.gpu.matrix_rate() / target.gpu.cores_per_multiprocessor();
}

std::vector<const MatrixInstruction*> matrix_instructions_of(const Target& target) {
  const std::string isa = target.gpu.architecture >= 80 ? "sm_80" : target.cpu.isa;
  std::vector<const MatrixInstruction*> available;
  for (const MatrixInstruction& row : matrix_instructions()) {
    if (row.isa == isa &&
        (row.extension.empty() || std::ranges::count(target.cpu.extensions, row.extension) > 0))
      available.push_back(&row);
  }
  return available;
}

const CpuExtension* extension_of(const MatrixInstruction& instruction) {
  const auto found = std::ranges::find(cpu_extensions(), instruction.extension, &CpuExtension::name);
  return found == cpu_extensions().end() ? nullptr : &*found;
}

}  // namespace runnel
