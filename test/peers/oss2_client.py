"""Drives the OSS emulator with Alibaba's Python SDK. Usage: oss2_client.py CASE ENDPOINT"""

import hashlib
import os
import sys
from contextlib import contextmanager

import oss2
from oss2.models import PartInfo

CASE, ENDPOINT = sys.argv[1:]
KEY_ID = os.environ["ALIBABA_CLOUD_ACCESS_KEY_ID"]
SECRET = os.environ["ALIBABA_CLOUD_ACCESS_KEY_SECRET"]
TOKEN = os.environ["ALIBABA_CLOUD_SECURITY_TOKEN"]
FORBID = {"x-oss-forbid-overwrite": "true"}
AWKWARD = ["a b+c", "q?#&=*()'~!", "x=a%2Fb/<&>", "订单/😀"]
PART = 100 * 1024


def connect(key_id=KEY_ID, secret=SECRET, name="penstock", region="cn-hangzhou"):
    keys = oss2.credentials.StaticCredentialsProvider(key_id, secret, TOKEN)
    return oss2.Bucket(oss2.ProviderAuthV4(keys), ENDPOINT, name, region=region, enable_crc=True)


bucket = connect()


@contextmanager
def refused(status, code):
    try:
        yield
    except oss2.exceptions.OssError as error:
        assert (error.status, error.code) == (status, code), error
    else:
        raise AssertionError(f"expected {code}")


def stage(key, bodies):
    upload = bucket.init_multipart_upload(key).upload_id
    parts = []
    for number, body in enumerate(bodies, 1):
        sent = bucket.upload_part(key, upload, number, body)
        parts.append(PartInfo(number, sent.etag, size=len(body), part_crc=sent.crc))
    return upload, parts


def objects():
    for key in AWKWARD:
        body = key.encode()
        assert bucket.put_object(key, body).etag == hashlib.md5(body).hexdigest().upper()
        assert bucket.get_object(key).read() == body
        assert bucket.head_object(key).content_length == len(body)
    assert bucket.put_object("digits", b"123456789").crc == 11051210869376104954
    assert bucket.get_object("digits", byte_range=(2, 4)).read() == b"345"
    assert bucket.get_object("digits", byte_range=(None, 2)).read() == b"89"
    assert bucket.get_object("digits", byte_range=(20, 30)).read() == b"123456789"
    with refused(409, "FileAlreadyExists"):
        bucket.put_object("digits", b"x", headers=FORBID)
    with refused(400, "NotImplemented"):
        bucket.put_object("digits", b"x", headers={"If-None-Match": "*"})
    with refused(400, "InvalidDigest"):
        bucket.put_object("digits", b"x", headers={"Content-MD5": oss2.utils.content_md5(b"y")})
    with refused(409, "ObjectNotAppendable"):
        bucket.append_object("digits", 9, b"0")
    bucket.delete_object("digits")
    with refused(404, "NoSuchKey"):
        bucket.head_object("digits")

    first = bucket.append_object("log", 0, b"one", init_crc=0)
    bucket.append_object("log", first.next_position, b"two", init_crc=first.crc)
    with refused(409, "PositionNotEqualToLength"):
        bucket.append_object("log", 0, b"again")
    assert bucket.get_object("log").read() == b"onetwo"


def multipart():
    bodies = [os.urandom(PART), os.urandom(PART + 1), b"end"]
    upload, parts = stage("whole", bodies)
    assert bucket.list_objects_v2().object_list == []
    listed = oss2.PartIterator(bucket, "whole", upload, max_parts=2)
    assert [part.etag for part in listed] == [part.etag for part in parts]
    with refused(400, "InvalidPart"):
        bucket.complete_multipart_upload("whole", upload, [PartInfo(1, "0" * 32)])
    assert bucket.complete_multipart_upload("whole", upload, parts).etag.endswith("-3")
    assert bucket.get_object("whole").read() == b"".join(bodies)
    across = bucket.get_object("whole", byte_range=(PART - 1, PART)).read()
    assert across == bodies[0][-1:] + bodies[1][:1]
    with refused(404, "NoSuchUpload"):
        bucket.complete_multipart_upload("whole", upload, parts)
    with refused(409, "FileAlreadyExists"):
        bucket.complete_multipart_upload("whole", *stage("whole", [b"x"]), headers=FORBID)

    upload, parts = stage("small", [bytes(PART - 1), b"end"])
    with refused(400, "EntityTooSmall"):
        bucket.complete_multipart_upload("small", upload, parts)
    bucket.abort_multipart_upload("small", upload)
    with refused(404, "NoSuchUpload"):
        bucket.upload_part("small", upload, 1, b"late")


def listings():
    keys = sorted(AWKWARD + [f"day/{n:03}" for n in range(101)], key=str.encode)
    for key in keys:
        bucket.put_object(key, b"")
    assert len(bucket.list_objects_v2().object_list) == 100

    def listed(**options):
        return [entry.key for entry in oss2.ObjectIteratorV2(bucket, max_keys=2, **options)]

    assert listed() == keys
    assert listed(prefix="day/", start_after="day/098") == ["day/099", "day/100"]
    assert listed(delimiter="/") == ["a b+c", "day/", "q?#&=*()'~!", "x=a%2Fb/", "订单/"]

    begun = [(key, bucket.init_multipart_upload(key).upload_id) for key in AWKWARD * 3]
    uploads = oss2.MultipartUploadIterator(bucket, max_uploads=2)
    assert [(upload.key, upload.upload_id) for upload in uploads] == sorted(begun)


def versioning():
    assert bucket.get_bucket_info().versioning_status == "Enabled"
    bucket.put_object("key", b"one", headers=FORBID)
    second = bucket.put_object("key", b"two", headers=FORBID)
    assert bucket.get_object("key").read() == b"two"
    bucket.delete_object("key", params={"versionId": second.versionid})
    assert bucket.get_object("key").read() == b"one"
    assert bucket.delete_object("key").delete_marker


def signatures():
    bucket.put_object("key", b"x", headers={"x-oss-meta-note": "signed  too"})
    assert bucket.head_object("key").headers["x-oss-meta-note"] == "signed  too"
    for status, code, mistake in [
        (403, "InvalidAccessKeyId", {"key_id": "other"}),
        (403, "SignatureDoesNotMatch", {"secret": "other"}),
        (400, "InvalidArgument", {"region": "cn-beijing"}),
        (404, "NoSuchBucket", {"name": "other"}),
    ]:
        with refused(status, code):
            connect(**mistake).put_object("key", b"x")


globals()[CASE]()
