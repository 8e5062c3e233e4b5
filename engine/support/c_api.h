/* Runnel's C code is compiled into Runnel, and also pasted into each exported library, where it is private.
 */
#ifndef C_API
#ifdef __cplusplus
#define C_API extern "C"
#else
#define C_API
#endif
#endif
