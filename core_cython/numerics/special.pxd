"""Branch-free exp, log and normal tails, which compilers vectorise where libm's calls stop them.

The coefficients are minimax fits on the stated ranges.
"""

from libc.math cimport copysignf, fabs, fabsf, sqrt, sqrtf
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy


cdef extern from "dispatch.h":
    # Only for functions private to a module: Cython cannot export one that carries the attribute.
    ctypedef void dispatched "MIXEXP_DISPATCHED"
    # LANES doubles, with arithmetic lane by lane. Cython is told of a type that it can tell from a double.
    # Functions take them by address, since instruction sets differ in how they pass them by value.
    ctypedef long double vector "mixexp_vector"
    const vector ZEROS "MIXEXP_ZEROS"

cdef extern from *:
    # Stands for infinity at the end of an interval, so that a zero density times it is zero.
    const double FAR "1e30"
    const double LOG_ROOT_TWO_PI "0.9189385332046727"

cdef enum:
    LANES = 8  # sums keep this many accumulators, so that every instruction set adds in the same order


cdef inline double* lane(vector* values) noexcept nogil:
    return <double*> values


cdef inline void take_roots(vector* values) noexcept nogil:
    cdef int k
    for k in range(LANES):
        lane(values)[k] = sqrt(lane(values)[k])


cdef inline double lane_sum(const double* sums) noexcept nogil:
    return ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]))


cdef inline double dot(const double* first, const double* second, Py_ssize_t count) noexcept nogil:
    cdef vector sums = ZEROS
    cdef Py_ssize_t i
    for i in range(count // LANES):
        sums = sums + (<const vector*> first)[i] * (<const vector*> second)[i]
    cdef double total = lane_sum(<double*> &sums)
    for i in range(count // LANES * LANES, count):
        total += first[i] * second[i]
    return total


cdef inline uint64_t _bits(double x) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &x, 8)
    return bits


cdef inline double _from_bits(uint64_t bits) noexcept nogil:
    cdef double x
    memcpy(&x, &bits, 8)
    return x


cdef inline double _cubic(double x, double c0, double c1, double c2, double c3) noexcept nogil:
    return (c0 + c1 * x) + (c2 + c3 * x) * (x * x)


cdef inline double exp(double x) noexcept nogil:
    """Relative error under 1e-15. Exactly 0 below -708; arguments above 700 count as 700."""
    cdef double rounder = 6755399441055744.0  # adding 1.5 * 2^52 leaves the nearest integer in the low bits
    cdef double capped = 700.0 if x > 700.0 else x
    cdef double shifted = capped * 1.4426950408889634 + rounder
    cdef double power = shifted - rounder
    cdef double r = (capped - power * 0.6931471803691238) - power * 1.9082149292705877e-10
    cdef double r2 = r * r, r4 = r2 * r2
    cdef double series = _cubic(r, 0.5000000000000001, 0.16666666666666669, 0.041666666666624164,
                                0.008333333333330065) + r4 * (
        _cubic(r, 0.0013888888917196719, 0.00019841269863040545, 2.4801521322368692e-05,
               2.7557268480310024e-06) + r4 * (2.7620075879983367e-07 + 2.5100375832561234e-08 * r))
    cdef double value = _from_bits(_bits(1.0 + (r + r2 * series)) + (_bits(shifted) << 52))
    return 0.0 if x < -708.0 else value


cdef inline double log(double x) noexcept nogil:
    """For x > 0. Error under 2e-15, relative to the larger of 1 and the result. About -709 at zero."""
    # The offset puts the mantissa in [√½, √2).
    cdef uint64_t bits = _bits(x) + 0x00095F619980C433ULL
    cdef double power = _from_bits((bits >> 52) | 0x4330000000000000ULL) - 4503599627371519.0
    cdef double mantissa = _from_bits((bits & 0x000FFFFFFFFFFFFFULL) + 0x3FE6A09E667F3BCDULL)
    cdef double s = (mantissa - 1.0) / (mantissa + 1.0)
    cdef double w = s * s, w2 = w * w
    cdef double series = _cubic(w, 0.6666666666666208, 0.40000000011206505, 0.2857142413832416,
                                0.22222862280108716) + w2 * w2 * (0.18140193802865992 + 0.16621817152858928 * w)
    return power * 0.6931471805599453 + s * (2.0 + w * series)


cdef inline double scaled_tail(double z) noexcept nogil:
    """exp(z²/2) P(Z > z) for z >= 0. Relative error 2e-14 up to z = 4000."""
    cdef double z2 = z * z, z4 = z2 * z2
    cdef double above = _cubic(z, 0.5000000000000074, 0.7440327226571589, 0.5438878121445585,
                               0.24972523962069165) + z4 * (
        _cubic(z, 0.0780979121279902, 0.017003553413415678, 0.002525979913803314,
               0.00023642531847719225) + z4 * 1.0907874880371954e-05)
    cdef double below = _cubic(z, 1.0, 2.2859500061195783, 2.411699840877977, 1.546695065380253) + z4 * (
        _cubic(z, 0.6674047525138587, 0.20203944131887136, 0.04321421817756639, 0.006359034660390722)
        + z4 * (0.0005926303881345481 + 2.7341987591276937e-05 * z))
    return above / below


cdef inline double magnitude(double z) noexcept nogil:
    """|z|, capped where the powers in `scaled_tail` would overflow."""
    return FAR if fabs(z) > FAR else fabs(z)


cdef inline float _line(float x, float c0, float c1) noexcept nogil:
    return c0 + c1 * x


cdef inline float single_exp(float x) noexcept nogil:
    """For x <= 0. Relative error under 3e-7 (1 + |x|). Arguments below -60 count as -60."""
    cdef float least = -60, rounder = 12582912  # 1.5 * 2^23, as in `exp`
    cdef float binary = (least if x < least else x) * <float> 1.4426950408889634
    cdef float shifted = binary + rounder
    cdef float r = binary - (shifted - rounder), r2 = r * r
    cdef float value = _line(r, 1, 0.693146967) + r2 * _line(
        r2, _line(r, 0.240221196, 0.0555071328), _line(r, 0.00967554549, 0.00132764839))
    cdef uint32_t bits, power
    memcpy(&bits, &value, 4)
    memcpy(&power, &shifted, 4)
    bits += power << 23
    memcpy(&value, &bits, 4)
    return value


cdef inline float single_scaled_tail(float z) noexcept nogil:
    """`scaled_tail` with a relative error under 4e-7, for z up to 1e7."""
    cdef float z2 = z * z
    cdef float above = _line(z, 0.5, 0.474497196) + z2 * _line(z2, _line(z, 0.211269543, 0.0504203421), 0.00565754372)
    cdef float below = _line(z, 1, 1.74688158) + z2 * _line(
        z2, _line(z, 1.31632304, 0.543735308), _line(z, 0.126385338, 0.0141813584))
    return above / below


cdef inline float single_log(float x) noexcept nogil:
    cdef uint32_t bits
    cdef float mantissa, one = 1
    memcpy(&bits, &x, 4)
    bits += 0x004AFB0DU
    cdef float power = <int32_t> (bits >> 23) - 127
    bits = (bits & 0x007FFFFFU) + 0x3F3504F3U
    memcpy(&mantissa, &bits, 4)
    cdef float s = (mantissa - one) / (mantissa + one)
    return _line(power, s * _line(s * s, 2, _line(s * s, 0.6666349945494474, 0.4085826936143872)), 0.6931471805599453)


cdef inline double signed_quantile(double v) noexcept nogil:
    """The z with Φ(z) = v, or Φ(z) - 1 = v where v < 0, for tails down to 1e-30, in the three steps below.

    It is for random draws only. Single precision makes it three times faster, with errors under 1e-6 (1 + |z|).
    """
    return quantile_of_depth(tail_depth(nearer_tail(v)), nearer_tail(v))


cdef inline float nearer_tail(double v) noexcept nogil:
    return v - 1.0 if v > 0.5 else v


cdef inline float tail_depth(float tail) noexcept nogil:
    """√(-2 log |tail|), less its value at the median."""
    return _line(sqrtf(<float> -2 * single_log(fabsf(tail))), -1.1774100225154747, 1)


cdef inline float quantile_of_depth(float r, float tail) noexcept nogil:
    cdef float r2 = r * r
    cdef float above = _line(r, 2.5064161469831514e-07, 1.4756523385378442) + r2 * _line(
        r2, _line(r, 1.504051547610785, 0.41161786468802586), 0.02829009946373059)
    cdef float below = _line(r, 1, 1.1832177216648991) + r2 * _line(r, 0.3792486783837775, 0.02828029105669509)
    return -copysignf(above / below, tail)
