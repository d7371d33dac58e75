/* Workloads A and B after the change of coordinates: the d = 1 loop with the library's draws.
 * It has no set-up, statuses or checks, so it is about the most that these cores can do. */
#include <math.h>
#include <stdint.h>

enum { LANES = 64 };

#define TURN(n) a += b, b = (b << n | b >> (32 - n)) ^ a;
#define ODD TURN(13) TURN(15) TURN(26) TURN(6)
#define EVEN TURN(17) TURN(29) TURN(16) TURN(24)

/* The first word of Threefry-2x32, as a float on [0, 1). */
static inline float uniform(uint32_t k0, uint32_t k1, uint32_t a, uint32_t b) {
    uint32_t k2 = k0 ^ k1 ^ 0x1BD11BDA;
    a += k0, b += k1;
    ODD a += k1, b += k2 + 1;
    EVEN a += k2, b += k0 + 2;
    ODD a += k0, b += k1 + 3;
    EVEN a += k1, b += k2 + 4;
    ODD return (int32_t)((a + k2) >> 8) * 0x1p-24f;
}

/* One Newton step for s^2 / sqrt(1 + s^2 D^2) = best. */
static inline float closer(float s, float distance, float best) {
    float spread = 1 + s * s * distance * distance;
    return s - (s * s - best * sqrtf(spread)) * spread / (s * (1 + spread));
}

/* Replaces each first distance by the last. `runs` is a multiple of LANES. */
void teach(float *distances, int runs, int steps, int searched, uint32_t k0, uint32_t k1,
           float low, float high, float best) {
#pragma omp parallel for
    for (int first = 0; first < runs; first += LANES) {
        float *distance = distances + first, length[LANES];
        for (int i = 0; i < LANES; i++) length[i] = sqrtf(best) + searched * best * distance[i];
        for (int t = 0; t < steps; t++) {
            if (searched) {
#pragma omp simd
                for (int i = 0; i < LANES; i++) {
                    float d = distance[i], s = closer(closer(length[i], d, best), d, best);
                    float rate = low + (high - low) * uniform(k0, k1, first + i, t);
                    length[i] = s;
                    distance[i] = d - rate * s * s * d / sqrtf(1 + s * s * d * d);
                }
            } else {
#pragma omp simd
                for (int i = 0; i < LANES; i++) {
                    float rate = low + (high - low) * uniform(k0, k1, first + i, t);
                    distance[i] -= rate * length[i] * length[i] * distance[i];
                }
            }
        }
    }
}
