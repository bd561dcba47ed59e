"""Writes the forms of PNG, BMP and GIF files that TensorFlow reads but cannot write."""

import struct
import zlib

import numpy as np

GREY, RGB, PALETTE, GREY_ALPHA, RGBA = 0, 2, 3, 4, 6
# Every colour type, with each depth that it may have.
PNG_FORMATS = [
    *((GREY, depth) for depth in (1, 2, 4, 8, 16)),
    *((PALETTE, depth) for depth in (1, 2, 4, 8)),
    *((colour, depth) for colour in (RGB, GREY_ALPHA, RGBA) for depth in (8, 16)),
]
PNG_GAMMAS = [None, (b"gAMA", struct.pack(">I", 45455)), (b"sRGB", b"\0")]
# Of each pass of an interlaced file: the first row and column, and the steps between them.
ADAM7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
ADAM7 += [(1, 0, 2, 1)]


def packed(samples, depth):
    bits = samples.reshape(-1, 1) >> np.arange(depth)[::-1] & 1
    return np.packbits(bits.astype(np.uint8)).tobytes()


def png(d, form, gamma=None, transparent=False):
    colour, depth = form
    height, width, interlaced = d.integer(1, 20), d.integer(1, 20), d.chance(0.3)
    channels = {RGB: 3, GREY_ALPHA: 2, RGBA: 4}.get(colour, 1)
    samples = d.random.integers(0, 2**depth, (height, width, channels))
    chunks = [(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour, 0, 0, interlaced))]
    chunks += [gamma] if gamma else []
    if colour == PALETTE:
        chunks.append((b"PLTE", d.random.bytes(3 * 2**depth)))
        chunks += [(b"tRNS", d.random.bytes(d.integer(1, 2**depth)))] * transparent
    elif colour in (GREY, RGB):
        chunks += [(b"tRNS", packed(samples[0, 0], 16))] * transparent
    passes = [samples[y::dy, x::dx] for y, x, dy, dx in ADAM7] if interlaced else [samples]
    rows = b"".join(b"\0" + packed(row, depth) for each in passes for row in each if row.size)
    chunks += [(b"IDAT", zlib.compress(rows)), (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
        for name, data in chunks
    )


def bitmap(pixels, top_down=False):
    height, width, channels = pixels.shape
    rows = b"".join(row.tobytes() + bytes(-width * channels % 4) for row in pixels)
    height = -height if top_down else height
    header = struct.pack("<IIIIiiHH24x", 54 + len(rows), 0, 54, 40, width, height, 1, 8 * channels)
    return b"BM" + header + rows


def lzw(data, root_bits):
    """GIF's codes for the bytes. A full dictionary is kept to the end."""
    clear = 1 << root_bits
    table = {bytes([i]): i for i in range(clear)}
    bits, used, run = clear, root_bits + 1, b""

    def put(code):
        nonlocal bits, used
        bits |= code << used
        used += min((len(table) + 1).bit_length(), 12)

    for i in range(len(data)):
        byte = data[i : i + 1]
        if run + byte not in table:
            put(table[run])
            if len(table) + 2 < 4096:
                table[run + byte] = len(table) + 2
            run = b""
        run += byte
    put(table[run])
    put(clear + 1)
    return bits.to_bytes(used // 8 + 1, "little")


def gif(d):
    """One to three frames, which may be offset, interlaced or transparent, or have a palette."""
    depth, size = d.integer(2, 8), d.choice(20, 20, 120)
    palette_flags = 0x80 | depth - 1
    out = b"GIF89a" + struct.pack("<HHBBB", size + 3, size + 3, palette_flags, 0, 0)
    out += d.random.bytes(3 << depth)
    for _ in range(d.integer(1, 3)):
        height, width = d.integer(size // 8, size), d.integer(size // 8, size)
        out += struct.pack("<BBBBHBB", 0x21, 0xF9, 4, d.chance(), 0, d.integer(0, 3), 0)
        own_palette = d.chance(0.3)
        flags = palette_flags * own_palette | 0x40 * d.chance(0.3)
        corner = d.choice(0, 0, 3), d.choice(0, 0, 2)
        out += b"," + struct.pack("<HHHHB", *corner, width, height, flags)
        out += d.random.bytes(3 << depth) * own_palette + bytes([depth])
        indices = d.random.integers(0, d.choice(2, 1 << depth), height * width, np.uint8)
        codes = lzw(indices.tobytes(), depth)
        blocks = [codes[at : at + 255] for at in range(0, len(codes), 255)]
        out += b"".join(bytes([len(block)]) + block for block in blocks) + b"\0"
    return out + b";"
