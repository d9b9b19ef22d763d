package s3

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/dalang/dalang/internal/bucket"
)

type objects struct {
	name *string
	// client is replaced if the bucket turns out to be in another region.
	client atomic.Pointer[s3.Client]
}

// causes has the codes whose status does not show them.
var causes = map[string]error{
	"NoSuchBucket": bucket.ErrNoBucket, "SlowDown": bucket.ErrBusy, "RequestTimeout": bucket.ErrBusy, "BadDigest": bucket.ErrBusy,
	"ConditionalRequestConflict": bucket.ErrConflict, "InternalError": bucket.ErrBroken, "ExpiredToken": fs.ErrPermission, "InvalidToken": fs.ErrPermission,
}

func (b *objects) translate(err error) error {
	answer, _ := errors.AsType[*smithyhttp.ResponseError](err)
	api, refused := errors.AsType[smithy.APIError](err)
	if failure, ours := errors.AsType[*bucket.Failure](err); ours {
		return failure
	} else if answer == nil || !refused && answer.HTTPStatusCode() < http.StatusMultipleChoices {
		return err
	} else if !refused {
		return bucket.FromHTTP(answer.HTTPStatusCode(), "", "")
	}
	failure, status := bucket.FromHTTP(answer.HTTPStatusCode(), api.ErrorCode(), api.ErrorMessage()), answer.HTTPStatusCode()
	if cause := causes[api.ErrorCode()]; cause != nil {
		failure.Cause = cause
	}
	if actual := answer.Response.Header.Get("X-Amz-Bucket-Region"); actual != "" && (status == http.StatusMovedPermanently || status == http.StatusBadRequest) &&
		!strings.Contains(answer.Response.Request.Header.Get("Authorization"), "/"+actual+"/") {
		b.client.Store(s3.New(b.client.Load().Options(), func(o *s3.Options) { o.Region = actual }))
		failure.Cause = bucket.ErrBusy
	}
	return failure
}

func ifSet(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func ifNoneMatch(only bucket.Condition) *string {
	if only.Absent {
		return aws.String("*")
	}
	return nil
}

func digest(data []byte) *string {
	sum := md5.Sum(data)
	return aws.String(base64.StdEncoding.EncodeToString(sum[:]))
}

// written translates the error of a write. S3 answers 404 if an object that had to match has been deleted.
func (b *objects) written(err error, only bucket.Condition) error {
	if err = b.translate(err); only.Version != "" && errors.Is(err, fs.ErrNotExist) {
		return bucket.ErrConflict
	}
	return err
}

func (b *objects) List(ctx context.Context, prefix string, deep bool, token string) (page bucket.Page, _ error) {
	in := &s3.ListObjectsV2Input{Bucket: b.name, Prefix: &prefix, ContinuationToken: ifSet(token)}
	if !deep {
		in.Delimiter = aws.String("/")
	}
	out, err := b.client.Load().ListObjectsV2(ctx, in)
	if err != nil {
		return page, b.translate(err)
	}
	for _, o := range out.Contents {
		page.Objects = append(page.Objects, bucket.Object{Key: aws.ToString(o.Key), Size: aws.ToInt64(o.Size), Modified: aws.ToTime(o.LastModified), Version: aws.ToString(o.ETag)})
	}
	for _, folder := range out.CommonPrefixes {
		page.Folders = append(page.Folders, aws.ToString(folder.Prefix))
	}
	if page.Next = aws.ToString(out.NextContinuationToken); out.IsTruncated == nil || *out.IsTruncated && page.Next == "" {
		return page, errors.New("the answer to a listing is not whole; is the endpoint that of an S3 service?")
	}
	return page, nil
}

func (b *objects) Stat(ctx context.Context, key string) (bucket.Object, error) {
	out, err := b.client.Load().HeadObject(ctx, &s3.HeadObjectInput{Bucket: b.name, Key: &key})
	if err != nil {
		// The answer has no body to say why. With 400 it is nearly always a token that has expired.
		err = b.translate(err)
		if failure, answered := errors.AsType[*bucket.Failure](err); answered && failure.Cause == nil && strings.HasPrefix(failure.Said, "HTTP 400") {
			failure.Cause = fs.ErrPermission
		}
		return bucket.Object{}, err
	}
	return bucket.Object{Key: key, Size: aws.ToInt64(out.ContentLength), Modified: aws.ToTime(out.LastModified), Version: aws.ToString(out.ETag)}, nil
}

func (b *objects) Read(ctx context.Context, key, version string, offset, length int64) (io.ReadCloser, error) {
	out, err := b.client.Load().GetObject(ctx, &s3.GetObjectInput{Bucket: b.name, Key: &key, IfMatch: ifSet(version), Range: aws.String(fmt.Sprintf("bytes=%d-%d", offset, offset+length-1))})
	if err != nil {
		return nil, b.translate(err)
	} else if version != "" && aws.ToString(out.ETag) != version {
		_ = out.Body.Close() // not every service heeds the condition
		return nil, bucket.ErrConflict
	}
	return out.Body, nil
}

func (b *objects) Put(ctx context.Context, key string, data []byte, only bucket.Condition) error {
	_, err := b.client.Load().PutObject(ctx, &s3.PutObjectInput{
		Bucket: b.name, Key: &key, Body: bytes.NewReader(data), ContentMD5: digest(data), IfMatch: ifSet(only.Version), IfNoneMatch: ifNoneMatch(only),
	})
	return b.written(err, only)
}

func (b *objects) Delete(ctx context.Context, key string) error {
	_, err := b.client.Load().DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: b.name, Key: &key})
	return b.translate(err)
}

func (b *objects) Begin(ctx context.Context, key string, only bucket.Condition) (bucket.Upload, error) {
	out, err := b.client.Load().CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: b.name, Key: &key})
	if err != nil {
		return nil, b.translate(err)
	}
	return &upload{objects: b, key: &key, id: out.UploadId, only: only}, nil
}

type upload struct {
	*objects
	key, id *string
	only    bucket.Condition
	// tags has the ETag of each piece, by its number.
	tags sync.Map
}

func (u *upload) Send(ctx context.Context, p bucket.Piece) error {
	out, err := u.client.Load().UploadPart(ctx, &s3.UploadPartInput{
		Bucket: u.name, Key: u.key, UploadId: u.id, PartNumber: aws.Int32(int32(p.Number + 1)), Body: bytes.NewReader(p.Data), ContentMD5: digest(p.Data),
	})
	if err == nil {
		u.tags.Store(p.Number, out.ETag)
	}
	return u.translate(err)
}

func (u *upload) Finish(ctx context.Context, last bucket.Piece) error {
	if _, sent := u.tags.Load(last.Number); !sent {
		if err := u.Send(ctx, last); err != nil {
			return err
		}
	}
	parts := make([]types.CompletedPart, last.Number+1)
	for i := range parts {
		tag, _ := u.tags.Load(i)
		parts[i] = types.CompletedPart{ETag: tag.(*string), PartNumber: aws.Int32(int32(i + 1))}
	}
	_, err := u.client.Load().CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
		Bucket: u.name, Key: u.key, UploadId: u.id, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
		IfMatch: ifSet(u.only.Version), IfNoneMatch: ifNoneMatch(u.only),
	})
	return u.written(err, u.only)
}

func (u *upload) Abort(ctx context.Context) error {
	_, err := u.client.Load().AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: u.name, Key: u.key, UploadId: u.id})
	return u.translate(err)
}
