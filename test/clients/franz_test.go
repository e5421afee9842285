package clients

import (
	"errors"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kanon/kanon/schemas/examples"
	"github.com/kanon/kanon/test/internal/kanontest"
)

func TestFranzGoAdministersTheExamples(t *testing.T) {
	t.Parallel()
	ctx, client := t.Context(), try(sr.NewClient(sr.URLs(kanontest.Serve(t).URL))).or(t)
	for _, subject := range examples.Subjects() {
		for i, version := range subject.Versions {
			schema := sr.Schema{Schema: version.Source.Text}
			try(0, schema.Type.UnmarshalText([]byte(subject.Type))).or(t)
			for _, r := range version.Source.References {
				schema.References = append(schema.References, sr.SchemaReference{Name: r.Name, Subject: r.Subject, Version: r.Version})
			}
			created := try(client.CreateSchema(ctx, subject.Name, schema)).or(t)
			found, latest := try(client.LookupSchema(ctx, subject.Name, schema)).or(t), try(client.SchemaByVersion(ctx, subject.Name, -1)).or(t)
			byID, byGUID := try(client.SchemaByID(ctx, created.ID)).or(t), try(client.SchemaByGUID(ctx, created.GUID)).or(t)
			if created.Version != i+1 || found.ID != created.ID || latest.ID != created.ID || byID.Type != schema.Type ||
				byGUID.Schema.Schema != byID.Schema || !slices.Equal(byID.References, schema.References) {
				t.Errorf("%s: created %+v, found %+v, read %+v", version.File, created, found, byID)
			}
		}
	}
	if users := try(client.SchemaReferences(ctx, "driver-positions-value", 1)).or(t); len(users) != 3 {
		t.Errorf("%d versions refer to the position", len(users))
	}

	const subject = "driver-positions-value"
	breaking := sr.Schema{Schema: string(try(examples.Files.ReadFile("incompatible/position.avsc")).or(t))}
	if verdict := try(client.CheckCompatibility(sr.WithParams(ctx, sr.Verbose), subject, -1, breaking)).or(t); verdict.Is || len(verdict.Messages) == 0 {
		t.Errorf("the incompatible example gave %+v", verdict)
	}
	if set := client.SetCompatibility(ctx, sr.SetCompatibility{Level: sr.CompatForward}, subject)[0]; set.Err != nil || client.Compatibility(ctx, subject)[0].Level != sr.CompatForward {
		t.Errorf("setting the level gave %+v", set)
	}
	try(client.CreateSchema(ctx, subject, breaking)).or(t)
	if set := client.SetMode(ctx, sr.ModeReadOnly, subject)[0]; set.Err != nil || client.Mode(ctx, subject)[0].Mode != sr.ModeReadOnly {
		t.Errorf("setting the mode gave %+v", set)
	}
	for _, how := range []sr.DeleteHow{sr.SoftDelete, sr.HardDelete} {
		if versions := try(client.DeleteSubject(ctx, "rides-value", how)).or(t); !slices.Equal(versions, []int{1, 2, 3}) {
			t.Errorf("deleted %v", versions)
		}
	}
	_, err := client.SubjectVersions(ctx, "rides-value")
	if refusal, ok := errors.AsType[*sr.ResponseError](err); !ok || refusal.SchemaError() != sr.ErrSubjectNotFound {
		t.Errorf("a deleted subject gave %v", err)
	}
}
