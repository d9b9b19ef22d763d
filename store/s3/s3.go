// Package s3 adds s3:// and s3a:// URLs, for Amazon S3 and the services that speak its protocol:
//
//	import _ "github.com/dalang/dalang/store/s3"
//
// It finds credentials, the region and the endpoint as the AWS command does.
// The keys dalang.s3.credentials, dalang.s3.region and dalang.s3.endpoint win over those.
package s3

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/dalang/dalang/internal/bucket"
)

func init() {
	bucket.Register(bucket.Service{Kind: "s3", Scheme: "s3", Noun: "bucket", Resolve: resolve, Open: open})
}

// The values of an Access, which are also the names that an Iceberg catalog hands them out under.
const (
	keyID, secret, token = "access-key-id", "secret-access-key", "session-token"
	endpoint, region     = "endpoint", "region"
	anonymous            = "anonymous"
)

// load reads AWS's variables and files. With keys from elsewhere, AWS_PROFILE may name a profile that those files lack.
func load(ctx context.Context, hasKeys bool, options ...func(*config.LoadOptions) error) (aws.Config, error) {
	loaded, err := config.LoadDefaultConfig(ctx, options...)
	if _, noProfile := errors.AsType[config.SharedConfigProfileNotExistError](err); noProfile && hasKeys {
		env, err := config.NewEnvConfig()
		return aws.Config{Region: env.Region, BaseEndpoint: ifSet(env.BaseEndpoint), ConfigSources: []any{env}}, err
	} else if err != nil {
		return loaded, fmt.Errorf("reading the configuration of AWS: %s", err.Error())
	}
	return loaded, nil
}

// resolve passes on keys that do not expire. For a role or a login, each node finds its own.
func resolve(ctx context.Context, r bucket.Request) (map[string]string, error) {
	ambient, err := load(ctx, r.Credentials != nil)
	if err != nil {
		return nil, err
	}
	keys, ownRegion := aws.Credentials{AccessKeyID: r.Settings[keyID], SecretAccessKey: r.Settings[secret], SessionToken: r.Settings[token]}, ""
	if r.Credentials != nil {
		if keys, ownRegion, err = readCredentials(ctx, r); err != nil {
			return nil, err
		}
	} else if !keys.HasKeys() && aws.IsCredentialsProvider(ambient.Credentials, credentials.StaticCredentialsProvider{}) {
		keys, _ = ambient.Credentials.Retrieve(ctx) // without them, a request says what is wrong
	}
	values := map[string]string{
		endpoint: cmp.Or(r.Settings[endpoint], aws.ToString(s3.NewFromConfig(ambient).Options().BaseEndpoint)),
		region:   cmp.Or(ownRegion, r.Settings[region], ambient.Region, "us-east-1"),
	}
	if r.Anonymous {
		values[anonymous] = "true"
	} else {
		values[keyID], values[secret], values[token] = keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken
	}
	return values, bucket.CheckEndpoint(values[endpoint])
}

// readCredentials takes Wayang's JSON, or a file like ~/.aws/credentials.
func readCredentials(ctx context.Context, r bucket.Request) (_ aws.Credentials, region string, _ error) {
	var file struct{ AccessKey, AccessKeyID, SecretAccessKey, SessionToken, Region string }
	keys := aws.Credentials{}
	profile := cmp.Or(os.Getenv("AWS_PROFILE"), "default")
	if json.Unmarshal(r.Credentials, &file) == nil {
		keys = aws.Credentials{AccessKeyID: cmp.Or(file.AccessKey, file.AccessKeyID), SecretAccessKey: file.SecretAccessKey, SessionToken: file.SessionToken}
	} else {
		shared, _ := config.LoadSharedConfigProfile(ctx, profile, func(o *config.LoadSharedConfigOptions) {
			o.CredentialsFiles, o.ConfigFiles = []string{r.Path}, []string{}
		})
		keys, file.Region = shared.Credentials, shared.Region
	}
	if !keys.HasKeys() {
		return keys, "", fmt.Errorf("it must be JSON with accessKey and secretAccessKey, or have aws_access_key_id and aws_secret_access_key under [%s]", profile)
	}
	return keys, file.Region, nil
}

func open(ctx context.Context, name string, access bucket.Access) (bucket.Bucket, error) {
	v := access.Values
	loaded, err := load(ctx, v[keyID] != "", config.WithRegion(v[region]), config.WithHTTPClient(awshttp.NewBuildableClient().WithTransportOptions(access.Tune)))
	if err != nil {
		return nil, err
	} else if loaded.Region = v[region]; loaded.HTTPClient == nil {
		loaded.HTTPClient = access.HTTP()
	}
	b := &objects{name: &name}
	b.client.Store(s3.NewFromConfig(loaded, func(o *s3.Options) {
		if o.BaseEndpoint = nil; v[endpoint] != "" {
			o.BaseEndpoint, o.UsePathStyle = aws.String(v[endpoint]), !strings.Contains(v[endpoint], ".amazonaws.com")
		}
		if o.Credentials = (explained{o.Credentials}); v[anonymous] != "" {
			o.Credentials = nil
		} else if v[keyID] != "" {
			o.Credentials = credentials.NewStaticCredentialsProvider(v[keyID], v[secret], v[token])
		}
		// Not every service knows the newer checksums, and all know MD5.
		o.RequestChecksumCalculation, o.ResponseChecksumValidation = aws.RequestChecksumCalculationWhenRequired, aws.ResponseChecksumValidationWhenRequired
		o.Retryer, o.Logger = aws.NopRetryer{}, nil
	}))
	return b, nil
}

type explained struct{ aws.CredentialsProvider }

func (e explained) Retrieve(ctx context.Context) (aws.Credentials, error) {
	keys, err := e.CredentialsProvider.Retrieve(ctx)
	if err != nil {
		return keys, bucket.NoCredentials(err)
	}
	return keys, nil
}
