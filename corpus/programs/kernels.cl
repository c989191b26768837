// OpenCL kernels that use LDS and barriers, for checking AMDGPU passes on real code. They need no device library:
//     clang -x cl -cl-std=CL2.0 --target=amdgcn-amd-amdhsa -mcpu=gfx1030 -nogpulib -O3 -c -emit-llvm kernels.cl

#define LOCAL_X __builtin_amdgcn_workitem_id_x()
#define LOCAL_Y __builtin_amdgcn_workitem_id_y()
#define GROUP_X __builtin_amdgcn_workgroup_id_x()
#define GROUP_Y __builtin_amdgcn_workgroup_id_y()

static void meet(void) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

kernel void sum(global const int *in, global int *out, uint count) {
    local int part[256];
    uint me = LOCAL_X, at = GROUP_X * 512 + me;
    part[me] = (at < count ? in[at] : 0) + (at + 256 < count ? in[at + 256] : 0);
    meet();
    for (uint stride = 128; stride > 0; stride >>= 1) {
        if (me < stride) part[me] += part[me + stride];
        meet();
    }
    if (me == 0) out[GROUP_X] = part[0];
}

kernel void scan(global const uint *in, global uint *out) {
    local uint tree[512];
    uint me = LOCAL_X, base = GROUP_X * 512, step = 1;
    tree[2 * me] = in[base + 2 * me];
    tree[2 * me + 1] = in[base + 2 * me + 1];
    for (uint width = 256; width > 0; width >>= 1, step <<= 1) {
        meet();
        if (me < width) tree[step * (2 * me + 2) - 1] += tree[step * (2 * me + 1) - 1];
    }
    if (me == 0) tree[511] = 0;
    for (uint width = 1; width < 512; width <<= 1) {
        step >>= 1;
        meet();
        if (me < width) {
            uint left = step * (2 * me + 1) - 1, right = left + step, kept = tree[left];
            tree[left] = tree[right];
            tree[right] += kept;
        }
    }
    meet();
    out[base + 2 * me] = tree[2 * me];
    out[base + 2 * me + 1] = tree[2 * me + 1];
}

kernel void multiply(global const float *a, global const float *b, global float *restrict c, uint size) {
    local float left[16][16], right[16][16];
    uint x = LOCAL_X, y = LOCAL_Y, column = GROUP_X * 16 + x, row = GROUP_Y * 16 + y;
    float total = 0;
    for (uint tile = 0; tile < size; tile += 16) {
        left[y][x] = a[row * size + tile + x];
        right[y][x] = b[(tile + y) * size + column];
        meet();
        for (uint k = 0; k < 16; k++) total += left[y][k] * right[k][x];
        meet();
    }
    c[row * size + column] = total;
}

kernel void transpose(global const float *in, global float *out, uint size) {
    local float tile[32][33];
    uint x = LOCAL_X, y = LOCAL_Y;
    for (uint k = 0; k < 32; k += 8) tile[y + k][x] = in[(GROUP_Y * 32 + y + k) * size + GROUP_X * 32 + x];
    meet();
    for (uint k = 0; k < 32; k += 8) out[(GROUP_X * 32 + y + k) * size + GROUP_Y * 32 + x] = tile[x][y + k];
}

kernel void histogram(global const uchar4 *pixels, global atomic_uint *counts, uint count) {
    local uint bins[256];
    uint me = LOCAL_X;
    bins[me] = 0;
    meet();
    for (uint at = GROUP_X * 256 + me; at < count; at += 65536) {
        uchar4 pixel = pixels[at];
        __atomic_fetch_add(&bins[(77 * pixel.x + 150 * pixel.y + 29 * pixel.z) >> 8], 1, __ATOMIC_RELAXED);
    }
    meet();
    __atomic_fetch_add((global uint *)&counts[me], bins[me], __ATOMIC_RELAXED);
}

kernel void blur(global const short *in, global short *out, constant int *weights, uint width) {
    local int halo[18][18];
    uint x = LOCAL_X, y = LOCAL_Y, at = (GROUP_Y * 16 + y) * width + GROUP_X * 16 + x;
    halo[y][x] = in[at];
    if (x < 2) halo[y][x + 16] = in[at + 16];
    if (y < 2) halo[y + 16][x] = in[at + 16 * width];
    meet();
    int total = 0;
    for (uint dy = 0; dy < 3; dy++)
        for (uint dx = 0; dx < 3; dx++) total += weights[3 * dy + dx] * halo[y + dy][x + dx];
    out[at] = total >> 4;
}

kernel void sort(global ulong *keys) {
    local ulong held[256];
    uint me = LOCAL_X;
    held[me] = keys[GROUP_X * 256 + me];
    for (uint length = 2; length <= 256; length <<= 1)
        for (uint gap = length >> 1; gap > 0; gap >>= 1) {
            meet();
            ulong mine = held[me], theirs = held[me ^ gap];
            meet();
            held[me] = (mine < theirs) == (((me & length) == 0) == ((me & gap) == 0)) ? mine : theirs;
        }
    keys[GROUP_X * 256 + me] = held[me];
}

kernel void attract(global const float4 *bodies, global float4 *forces, uint count) {
    local float x[64], y[64], z[64], mass[64];
    uint me = LOCAL_X;
    float4 own = bodies[GROUP_X * 64 + me], force = 0;
    for (uint tile = 0; tile < count; tile += 64) {
        float4 body = bodies[tile + me];
        x[me] = body.x, y[me] = body.y, z[me] = body.z, mass[me] = body.w;
        meet();
#pragma unroll 4
        for (uint k = 0; k < 64; k++) {
            float4 to = (float4)(x[k] - own.x, y[k] - own.y, z[k] - own.z, 0);
            float near = __builtin_amdgcn_rsqf(to.x * to.x + to.y * to.y + to.z * to.z + 0.01f);
            force += to * mass[k] * near * near * near;
        }
        meet();
    }
    forces[GROUP_X * 64 + me] = force;
}

kernel void compact(global const int *in, global int *out, local int *totals) {
    uint me = LOCAL_X;
    int value = in[GROUP_X * 256 + me], running = value > 0;
    for (int gap = 1; gap < 32; gap <<= 1) {
        int other = __builtin_amdgcn_ds_bpermute((me - gap) << 2, running);
        running += (me & 31) >= gap ? other : 0;
    }
    if ((me & 31) == 31) totals[me >> 5] = running;
    meet();
    int first = __builtin_amdgcn_readfirstlane(totals[0] + totals[1] + totals[2] + totals[3]);
    if (value > 0) out[first + running] = value;
}

kernel void butterflies(global double2 *points, constant double2 *roots) {
    local double real[128], imaginary[128];
    uint me = LOCAL_X;
    for (uint k = 0; k < 128; k += 64) real[me + k] = points[me + k].x, imaginary[me + k] = points[me + k].y;
    for (uint span = 64; span > 0; span >>= 1) {
        meet();
        uint low = (me & (span - 1)) + ((me & ~(span - 1)) << 1), high = low + span;
        double2 root = roots[me & (span - 1)];
        double re = real[low] - real[high], im = imaginary[low] - imaginary[high];
        real[low] += real[high], imaginary[low] += imaginary[high];
        real[high] = re * root.x - im * root.y, imaginary[high] = re * root.y + im * root.x;
    }
    meet();
    for (uint k = 0; k < 128; k += 64) points[me + k] = (double2)(real[me + k], imaginary[me + k]);
}
