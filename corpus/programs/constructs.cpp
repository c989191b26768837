// One function for each construct that real machine code holds. It needs no headers, so it builds for any target.

typedef unsigned char byte;
typedef __SIZE_TYPE__ size;

struct Point { int x, y, z; long long tag; };
struct Guard { int held; Guard(); ~Guard(); };
struct Shape { virtual int area(int scale) const = 0; int sides; };
struct Bits { unsigned low : 3, middle : 9, high : 20; };

extern "C" int outside(int, const void *);
extern "C" double outside_real(double, float);
extern "C" void many(int, int, int, int, int, int, int, int, long long, Point);

thread_local int calls;
int counts[64];
volatile int port;

int choose(int key, int a, int b) {
    switch (key) {
    case 0: return a + b;
    case 1: return outside(a, &b);
    case 2: return a * b - 7;
    case 3: return a >> (b & 15);
    case 4: return counts[a & 63]++;
    case 5: return a < b ? a : b;
    case 7: return a / (b | 1);
    default: return -1;
    }
}

int guarded(int n) {
    Guard outer;
    try {
        Guard inner;
        if (n > 3) throw n + inner.held;
        return outside(n, &outer);
    } catch (int thrown) {
        return thrown + outer.held;
    }
}

int tail(const Shape &shape, int scale) { return ++calls > 9 ? outside(scale, &shape) : shape.area(scale + shape.sides); }

int publish(int *flag, int *data, long long *wide) {
    data[0] = 1, data[1] = 2;
    __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
    while (!__atomic_load_n(flag + 1, __ATOMIC_ACQUIRE)) port = port + 1;
    int expected = data[2] + data[3];
    __atomic_compare_exchange_n(flag, &expected, 5, false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    return expected + __atomic_fetch_add(wide, 3, __ATOMIC_RELAXED);
}

int assembly(int *p, int v) {
    p[0] = v;
    asm volatile("" : "+r"(v) : : "memory");
    p[1] = v;
    asm("" : "+r"(v));
    return p[2] + p[3] + v;
}

void blend(byte *__restrict out, const byte *a, const short *b, size n) {
    for (size i = 0; i < n; i++) out[i] = (a[i] * 3 + b[i]) >> 2;
}

float dot(const float *a, const float *b, int n) {
    float total = 0;
    for (int i = 0; i < n; i++) total += a[i] * b[i];
    return total > 1 ? outside_real(total, a[0]) : -total;
}

long long spill(const long long *p, int n) {
    long long a = p[0], b = p[1], c = p[2], d = p[3], e = p[4], f = p[5], g = p[6], h = p[7], i = p[8], j = p[9], k = p[10];
    while (n--) a += outside(b, p), b ^= c << 5, c -= d, d *= e, e += f, f |= g >> 3, g -= h, h += i, i ^= j, j += k, k += a;
    return a + b + c + d + e + f + g + h + i + j + k;
}

Point frames(Point p, int n) {
    int *grown = (int *)__builtin_alloca(4 * n), fixed[40] = {};
    for (int i = 0; i < n; i++) grown[i] = fixed[i % 40] += p.x + i;
    many(1, 2, 3, 4, 5, 6, outside(n, grown), outside(0, fixed), p.tag, p);
    return {p.z, p.y, p.x, ~p.tag};
}

int variadic(int n, ...) {
    __builtin_va_list list;
    __builtin_va_start(list, n);
    int total = 0;
    while (n--) total += __builtin_va_arg(list, int);
    __builtin_va_end(list);
    return total;
}

unsigned fields(Bits *bits, unsigned v) {
    bits->middle = v;
    if (bits->low == 5) __builtin_trap();
    return __builtin_bswap32(bits->high) + __builtin_clz(v | 1) + __builtin_popcount(v);
}

int interpret(const byte *code) {
    static void *const steps[] = {&&add, &&shift, &&end};
    int value = 0;
add:
    value += *code++;
    goto *steps[*code++ % 3];
shift:
    value <<= 1;
    goto *steps[*code++ % 3];
end:
    return value;
}
