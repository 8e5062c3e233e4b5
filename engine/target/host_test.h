#pragma once

// Each gives two fields of a table's row from one test: its text in C, and what it says of this machine. So
// Runnel and its libraries cannot disagree.
#if defined(__x86_64__)
#define RUNNEL_ON_X86(test) #test, static_cast<bool>(test)
#define RUNNEL_ON_ARM(test) #test, false
#elif defined(__aarch64__)
#define RUNNEL_ON_X86(test) #test, false
#define RUNNEL_ON_ARM(test) #test, static_cast<bool>(test)
#else
#error "Runnel runs on x86-64 and AArch64."
#endif
